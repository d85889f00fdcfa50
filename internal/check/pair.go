package check

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
)

// tag is that of every message, as each step of a test ends before the next begins.
const tag = 0

// A tester holds one rank's buffers.
type tester struct {
	world      *mpi.Comm
	self       *rank.Rank
	heap, want []byte
	registered []byte // is from mpi.Alloc. It is nil on all ranks if one could not have it.
}

func newTester(ctx context.Context, world *mpi.Comm, self *rank.Rank, maxSize int) (*tester, error) {
	t := &tester{world: world, self: self, heap: make([]byte, maxSize), want: make([]byte, maxSize)}
	registered, _ := mpi.Alloc[byte](world.Job(), maxSize) // The report names a low limit on locked memory.
	all, err := mpi.AllreduceValue(ctx, world, registered != nil, mpi.All)
	if all {
		t.registered = registered
	}
	return t, err
}

// An end is this rank's side of the test of one pair. The leader decides how long each step goes on.
type end struct {
	*tester
	peer  int
	leads bool
}

// test is called by both ranks. The result is whole only on the first.
func (t *tester) test(ctx context.Context, ranks [2]int) (p Pair, err error) {
	me := t.world.Rank()
	e := end{tester: t, peer: ranks[0] + ranks[1] - me, leads: me == ranks[0]}
	link, thresholds := t.self.Engine.Way(e.peer)
	p = Pair{Ranks: ranks, Link: link, SameHost: t.self.Host(me) == t.self.Host(e.peer)}
	if p.WrongSizes, err = e.verify(ctx, thresholds); err != nil {
		return p, err
	}
	if link == "shm" {
		if p.DirectCopyError, err = e.tryDirectCopy(ctx); err != nil {
			return p, err
		}
	}
	if p.Latency, err = e.latency(ctx); err != nil {
		return p, err
	}
	if p.Bandwidth, err = e.bandwidth(ctx, t.heap); err != nil || t.registered == nil {
		return p, err
	}
	p.AllocBandwidth, err = e.bandwidth(ctx, t.registered)
	return p, err
}

func (e end) send(ctx context.Context, b []byte) error {
	return e.world.Send(ctx, mpi.Slice(b), e.peer, tag)
}

func (e end) recv(ctx context.Context, b []byte) error {
	_, err := e.world.Recv(ctx, mpi.Slice(b), e.peer, tag)
	return err
}

// swap sends mine, and returns what the peer sent.
func swap[T any](ctx context.Context, e end, mine []T) ([]T, error) {
	sending := e.world.Isend(mpi.Slice(mine), e.peer, tag)
	theirs, _, err := mpi.RecvSlice[T](ctx, e.world, e.peer, tag)
	if err != nil {
		return nil, fmt.Errorf("compare results: %w", err)
	}
	return theirs, mpi.WaitAll(ctx, sending)
}
