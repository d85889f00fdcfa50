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
func (s setup) total() ([]byte, []payload) {
	sum := newPayload(newBuffer(s.size))
	for rank := range s.world.Size() {
		sum.messages = append(sum.messages, toAll(rank))
	}
	return sum.data, []payload{sum}
}

func barrier(s setup) []*worker {
	return []*worker{{step: func(ctx context.Context, _ int) error { return s.world.Barrier(ctx) }}}
}

func bcast(s setup) []*worker {
	data, payloads := split(1, s.size, func(int) message { return toAll(root) })
	call := func(ctx context.Context) error { return s.world.Bcast(ctx, mpi.Slice(data), root) }
	if s.world.Rank() == root {
		return s.collective(payloads, nil, call)
	}
	return s.collective(nil, payloads, call)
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
	rank, ranks := s.world.Rank(), s.world.Size()
	src, sends := split(ranks, s.size, func(to int) message { return message{from: rank, to: to} })
	dst, receives := split(ranks, s.size, func(from int) message { return message{from: from, to: rank} })
	return s.collective(sends, receives, func(ctx context.Context) error {
		return mpi.Alltoall(ctx, s.world, dst, src)
	})
}
