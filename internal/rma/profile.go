package rma

import (
	"context"

	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/pml"
)

// Calls enter a profile as those of package pml do.

func (w *Window) profiled() bool { return w != nil && w.comm.Profiled() }

func (w *Window) mustRecord(ctx context.Context) bool { return w != nil && w.comm.MustRecord(ctx) }

// recordAccess is [pml.Comm.Record] for an operation on some bytes of a rank's part.
func (w *Window) recordAccess(ctx *context.Context, rank, bytes int) *profile.Call {
	call := w.comm.Record(ctx)
	if w.hasRank(rank) {
		call.Address(w.comm.WorldRank(rank), bytes)
	}
	return call
}

// observedWait is a wait that a profile or Go's execution tracer sees.
type observedWait struct {
	pml.Observation
	why  reason
	peer int
}

func (w *waiter) observe() observedWait {
	o, comm := observedWait{why: w.why, peer: pml.UnknownPeer}, w.target.window.comm
	if w.why != forLock { // The holder of a lock is not its owner.
		o.peer = comm.WorldRank(w.target.rank)
	}
	o.Observation = comm.Port().Observe(w.ctx, "weft: wait in a window", o.peer)
	return o
}

// end counts only the waits for a lock or a notice as waiting. The others need no call by the peer.
func (o observedWait) end() {
	if o.why == forLock || o.why == forNotice {
		o.End(o.peer, 0)
	} else {
		o.End(o.peer, pml.FromTheStart)
	}
}
