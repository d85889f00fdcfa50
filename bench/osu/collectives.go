package osu

import (
	"context"

	"github.com/weft-hpc/weft/mpi"
)

const root = 0

// collective returns the one worker of a collective call. A barrier separates
// the calls, or a rank that finishes early would overlap one with the next.
func (s setup) collective(sends, receives []payload, call func(context.Context) error) []*worker {
	return []*worker{{
		step:        func(ctx context.Context, _ int) error { return call(ctx) },
		synchronize: func(ctx context.Context, _ int) error { return s.world.Barrier(ctx) },
		sends:       sends,
		receives:    receives,
	}}
}

func toAll(from int) message { return message{from: from, to: everyone} }

// contribution is what this rank gives to a collective.
func (s setup) contribution() ([]byte, []payload) {
	return split(1, s.size, func(int) message { return toAll(s.world.Rank()) })
}

// total is the sum of all contributions.
func (s setup) total() ([]byte, []payload) { return s.sum(s.size, everyone) }

// sum is a buffer for the sum of what all ranks have for one destination.
func (s setup) sum(size, to int) ([]byte, []payload) {
	sum := newPayload(newBuffer(size))
	for from := range s.world.Size() {
		sum.messages = append(sum.messages, message{from: from, to: to})
	}
	return sum.data, []payload{sum}
}

// toEach is a block from this rank to each.
func (s setup) toEach() ([]byte, []payload) {
	return split(s.world.Size(), s.size, func(to int) message { return message{from: s.world.Rank(), to: to} })
}

// fromEach is a block from each rank to this one.
func (s setup) fromEach() ([]byte, []payload) {
	return split(s.world.Size(), s.size, func(from int) message { return message{from: from, to: s.world.Rank()} })
}

// broadcast is a buffer that the root sends and the others receive.
func (s setup) broadcast() (data []byte, sends, receives []payload) {
	data, payloads := split(1, s.size, func(int) message { return toAll(root) })
	if s.world.Rank() == root {
		return data, payloads, nil
	}
	return data, nil, payloads
}

func barrier(s setup) []*worker {
	return []*worker{{step: func(ctx context.Context, _ int) error { return s.world.Barrier(ctx) }}}
}

func bcast(s setup) []*worker {
	data, sends, receives := s.broadcast()
	return s.collective(sends, receives, func(ctx context.Context) error { return s.world.Bcast(ctx, mpi.Slice(data), root) })
}

func reduce(s setup) []*worker {
	src, sends := s.contribution()
	dst, receives := s.total()
	if s.world.Rank() != root {
		receives = nil
	}
	return s.collective(sends, receives, func(ctx context.Context) error {
		return mpi.Reduce(ctx, s.world, dst, src, mpi.Sum, root)
	})
}

func allreduce(s setup) []*worker {
	src, sends := s.contribution()
	dst, receives := s.total()
	return s.collective(sends, receives, func(ctx context.Context) error {
		return mpi.Allreduce(ctx, s.world, dst, src, mpi.Sum)
	})
}

func allgather(s setup) []*worker {
	src, sends := s.contribution()
	dst, receives := split(s.world.Size(), s.size, toAll)
	return s.collective(sends, receives, func(ctx context.Context) error {
		return mpi.Allgather(ctx, s.world, dst, src)
	})
}

func alltoall(s setup) []*worker {
	src, sends := s.toEach()
	dst, receives := s.fromEach()
	return s.collective(sends, receives, func(ctx context.Context) error {
		return mpi.Alltoall(ctx, s.world, dst, src)
	})
}

func gather(s setup) []*worker {
	src, sends := s.contribution()
	var (
		dst      []byte
		receives []payload
	)
	if s.world.Rank() == root {
		dst, receives = split(s.world.Size(), s.size, toAll)
	}
	return s.collective(sends, receives, func(ctx context.Context) error {
		return mpi.Gather(ctx, s.world, dst, src, root)
	})
}

func scatter(s setup) []*worker {
	dst, receives := split(1, s.size, func(int) message { return message{from: root, to: s.world.Rank()} })
	var (
		src   []byte
		sends []payload
	)
	if s.world.Rank() == root {
		src, sends = s.toEach()
	}
	return s.collective(sends, receives, func(ctx context.Context) error {
		return mpi.Scatter(ctx, s.world, dst, src, root)
	})
}

// reduceScatter shares the size among the ranks, as OSU does. The first ranks get what is left over.
func reduceScatter(s setup) []*worker {
	rank, ranks := s.world.Rank(), s.world.Size()
	src, counts, sends := newBuffer(s.size), make([]int, ranks), make([]payload, ranks)
	for to, rest := 0, src; to < ranks; to++ {
		counts[to] = (s.size + ranks - 1 - to) / ranks
		sends[to], rest = newPayload(rest[:counts[to]], message{from: rank, to: to}), rest[counts[to]:]
	}
	dst, receives := s.sum(counts[rank], rank)
	return s.collective(sends, receives, func(ctx context.Context) error {
		return mpi.ReduceScatterv(ctx, s.world, dst, src, counts, mpi.Sum)
	})
}
