package rma

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/job/hang"
)

// Waits implements [pml.OneSided].
func (s *service) Waits(yield func(hang.Entry) bool) {
	for w := range s.waiters.All {
		if !yield(w.entry()) {
			return
		}
	}
}

var awaited = [...]string{
	forFlush:  "to complete a flush",
	forFetch:  "to answer an atomic operation",
	forRoom:   "to take earlier operations",
	forKey:    "to end its puts and gets",
	forNotice: "to call PutNotify",
}

func (w *waiter) entry() hang.Entry {
	t, comm := w.target, w.target.window.comm
	e := comm.WaitEntry(t.rank)
	owner := e.Peer
	_, e.Deadline = w.ctx.Deadline()
	if w.why != forLock {
		e.Window = awaited[w.why]
	} else if holder, known := t.lockHolder(); known {
		e.Peer, e.Window = comm.WorldRank(holder), fmt.Sprintf("to release the lock that it holds on rank %d", owner)
	} else {
		e.Window = "to grant its lock"
	}
	return e
}
