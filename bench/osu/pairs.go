package osu

import (
	"context"

	"github.com/weft-hpc/weft/mpi"
)

// A setup is what a rank needs to make its players for one message size.
type setup struct {
	world *mpi.Comm
	*plan
	size int
}

// partner pairs each rank of the job's first half, which leads, with one of the
// second: under a launcher's block placement, a rank on another host.
func (s setup) partner() (peer int, leads bool) {
	rank, half := s.world.Rank(), s.world.Size()/2
	return (rank + half) % (2 * half), rank < half
}

// pairPlayer returns a player, as yet without a step, that has its share of
// buffers for each direction in use. Messages carry the iteration as their tag.
func (s setup) pairPlayer(sending, receiving bool) *player {
	rank := s.world.Rank()
	peer, _ := s.partner()
	p := &player{align: func(ctx context.Context, tag int) error {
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

func pingPong(s setup) []*player {
	peer, leads := s.partner()
	p := s.pairPlayer(true, true)
	out, in := mpi.Slice(p.sends[0].data), mpi.Slice(p.receives[0].data)
	p.step = func(ctx context.Context, tag int) error {
		if leads {
			if err := s.world.Send(ctx, out, peer, tag); err != nil {
				return err
			}
		}
		if _, err := s.world.Recv(ctx, in, peer, tag); err != nil || leads {
			return err
		}
		return s.world.Send(ctx, out, peer, tag)
	}
	return []*player{p}
}

// threadedPingPong cannot deadlock with unequal numbers of players: each takes
// its iterations in order, so the earliest unfinished one is current on both ranks.
func threadedPingPong(s setup) []*player {
	n := s.receivers
	if _, leads := s.partner(); leads {
		n = s.senders
	}
	var players []*player
	for range n {
		players = append(players, pingPong(s)...)
	}
	return players
}

func oneWay(s setup) []*player {
	peer, leads := s.partner()
	p := s.pairPlayer(leads, !leads)
	transfer := s.windowOf(p)
	p.step = func(ctx context.Context, tag int) error {
		if err := transfer(ctx, tag); err != nil {
			return err
		}
		if !leads {
			return s.world.Send(ctx, empty, peer, tag)
		}
		_, err := s.world.Recv(ctx, empty, peer, tag)
		return err
	}
	return []*player{p}
}

func bothWays(s setup) []*player {
	p := s.pairPlayer(true, true)
	p.step = s.windowOf(p)
	return []*player{p}
}

// windowOf returns a function that starts a window of messages in each
// direction for which p has buffers, and waits for them all.
func (s setup) windowOf(p *player) func(ctx context.Context, tag int) error {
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
