package main

import "github.com/weft-hpc/weft/mpi"

// Each workload here is the time of one call. Its n is the bytes that a rank gives or,
// in alltoall, gives to each rank.

func barrier(r *racer, _ int) float64 { return r.perIteration(r.barrier) }

// bcast sends from the root's source, which receiving therefore never changes.
func bcast(r *racer, n int) float64 {
	out, words, in := prepare[byte](r, n, n)
	us := r.perIteration(func() {
		buf := in
		if r.rank == r.root {
			r.rewrite(words)
			buf = out
		}
		r.must(r.world.Bcast(r.ctx, mpi.Slice(buf), r.root))
	})
	if r.rank != r.root {
		expect(r, in, byte(r.number(r.root)))
	}
	return us
}

func allgather(r *racer, n int) float64 {
	out, words, in := prepare[byte](r, n, n*r.ranks)
	defer r.expectFromEach(in, n)
	return r.perIteration(func() {
		r.rewrite(words)
		r.must(mpi.Allgather(r.ctx, r.world, in, out))
	})
}

func alltoall(r *racer, n int) float64 {
	out, words, in := prepare[byte](r, n*r.ranks, n*r.ranks)
	defer r.expectFromEach(in, n)
	return r.perIteration(func() {
		r.rewrite(words)
		r.must(mpi.Alltoall(r.ctx, r.world, in, out))
	})
}

func (r *racer) expectFromEach(in []byte, n int) {
	for rank := range r.ranks {
		expect(r, in[rank*n:][:n], byte(r.number(rank)))
	}
}

func reduce[T element](op mpi.Op[T]) func(*racer, int) float64 {
	return func(r *racer, n int) float64 {
		out, words, in := prepare[T](r, n, n)
		us := r.perIteration(func() {
			r.rewrite(words)
			r.must(mpi.Reduce(r.ctx, r.world, in, out, op, r.root))
		})
		if r.rank == r.root {
			expect(r, in, reduced(r, op))
		}
		return us
	}
}

func allreduce[T element](op mpi.Op[T]) func(*racer, int) float64 {
	return func(r *racer, n int) float64 {
		out, words, in := prepare[T](r, n, n)
		us := r.perIteration(func() {
			r.rewrite(words)
			r.must(mpi.Allreduce(r.ctx, r.world, in, out, op))
		})
		expect(r, in, reduced(r, op))
		return us
	}
}

// reduced returns what every element of a reduction's result must be.
func reduced[T element](r *racer, op mpi.Op[T]) T {
	result := []T{T(r.number(0))}
	for rank := 1; rank < r.ranks; rank++ {
		op(result, []T{T(r.number(rank))})
	}
	return result[0]
}
