package osu

import (
	"context"

	"github.com/weft-hpc/weft/mpi"
)

// A setup is what a rank needs to make its workers for one message size.
type setup struct {
	world *mpi.Comm
	*plan
	size   int
	memory *mpi.Window[byte] // It is nil unless the benchmark is one-sided.
}

// partner pairs each rank of the job's first half, which initiates, with one of the
// second. If the launcher fills one host after another, the two are on different hosts.
func (s setup) partner() (peer int, initiates bool) {
	rank, half := s.world.Rank(), s.world.Size()/2
	return (rank + half) % (2 * half), rank < half
}

// pairWorker returns a worker that has buffers for each direction in use. The
// caller sets its step. Messages carry the iteration as their tag.
func (s setup) pairWorker(sending, receiving bool) *worker {
	rank := s.world.Rank()
	peer, _ := s.partner()
	p := &worker{synchronize: func(ctx context.Context, tag int) error {
		_, err := s.world.Sendrecv(ctx, empty, peer, tag, empty, peer, tag)
		return err
	}}
	if sending {
		_, p.sends = split(s.slots, s.size, func(slot int) message { return message{rank, peer, slot} })
	}
	if receiving {
		_, p.receives = split(s.slots, s.size, func(slot int) message { return message{peer, rank, slot} })
	}
	return p
}

var empty = mpi.Slice([]byte(nil))

func pingPong(s setup) []*worker {
	peer, initiates := s.partner()
	p := s.pairWorker(true, true)
	out, in := mpi.Slice(p.sends[0].data), mpi.Slice(p.receives[0].data)
	p.step = func(ctx context.Context, tag int) error {
		if initiates {
			if err := s.world.Send(ctx, out, peer, tag); err != nil {
				return err
			}
		}
		if _, err := s.world.Recv(ctx, in, peer, tag); err != nil || initiates {
			return err
		}
		return s.world.Send(ctx, out, peer, tag)
	}
	return []*worker{p}
}

// threadedPingPong cannot deadlock with unequal numbers of workers: each takes
// its iterations in order, so the earliest unfinished one is current on both ranks.
func threadedPingPong(s setup) []*worker {
	n := s.receivers
	if _, initiates := s.partner(); initiates {
		n = s.senders
	}
	var workers []*worker
	for range n {
		workers = append(workers, pingPong(s)...)
	}
	return workers
}

func oneWay(s setup) []*worker {
	peer, initiates := s.partner()
	p := s.pairWorker(initiates, !initiates)
	transfer := s.windowOf(p)
	p.step = func(ctx context.Context, tag int) error {
		if err := transfer(ctx, tag); err != nil {
			return err
		}
		if !initiates {
			return s.world.Send(ctx, empty, peer, tag)
		}
		_, err := s.world.Recv(ctx, empty, peer, tag)
		return err
	}
	return []*worker{p}
}

func bothWays(s setup) []*worker {
	p := s.pairWorker(true, true)
	p.step = s.windowOf(p)
	return []*worker{p}
}

// windowOf returns a function that starts a window of messages in each
// direction for which p has buffers, and waits for them all.
func (s setup) windowOf(p *worker) func(ctx context.Context, tag int) error {
	peer, _ := s.partner()
	outs, ins := s.windowBuffers(p.sends), s.windowBuffers(p.receives)
	requests := make([]mpi.Request, len(ins)+len(outs))
	return func(ctx context.Context, tag int) error {
		for i, in := range ins {
			requests[i] = s.world.Irecv(in, peer, tag)
		}
		for i, out := range outs {
			requests[len(ins)+i] = s.world.Isend(out, peer, tag)
		}
		return mpi.WaitAll(ctx, requests...)
	}
}

func (s setup) windowBuffers(slots []payload) []mpi.Buffer {
	if len(slots) == 0 {
		return nil
	}
	buffers := make([]mpi.Buffer, s.window)
	for i := range buffers {
		buffers[i] = mpi.Slice(slots[i%len(slots)].data)
	}
	return buffers
}
