package rma

import (
	"github.com/weft-hpc/weft/internal/container/list"
)

// target is the state of this rank's operations on one part of a window.
type target struct {
	window *Window
	part   *part
	rank   int   // in the window
	peer   *peer // It is nil if the part is this rank's own.
	err    error // No operation can succeed any more.

	// Operations that travel as records have serial numbers. These are that of the last one,
	// that of the last which a reply will confirm, and that of the last which one has.
	started, asked, done uint64
	flushers             list.List[waiter] // They wait for done to reach their goals, which rise along the list.
	transfers            list.List[transfer]
	others               list.List[waiter] // They wait for transfers or for notices.

	noticesTaken uint64 // from that rank
	toldAwaited  bool   // That rank has been told that this one waits for its notices.
	toldClosed   bool   // That rank has been told that this one has closed the window alone.
	lockUse
	keyUse
}

// target returns the state for a rank. The first call connects to it, so that its loss is noticed.
func (w *Window) target(rank int) *target {
	p := &w.parts[rank]
	if p.target != nil {
		return p.target
	}
	t := &target{window: w, part: p, rank: rank}
	if rank != w.rank {
		t.peer = w.peer(rank)
		t.err = t.peer.lost
	}
	if a := t.area(); a == nil {
		w.remote = append(w.remote, t)
	} else if t.err == nil && !w.closed && w.revoked == nil {
		p.ready.Store(a)
	}
	p.target = t
	return t
}

func (w *Window) peer(rank int) *peer { return w.service.peer(w.comm.WorldRank(rank)) }

// area returns nil unless the part is reached directly.
func (t *target) area() *area { return t.part.area.Load() }

// targets yields those that have been used.
func (w *Window) targets(yield func(*target) bool) {
	for i := range w.parts {
		if t := w.parts[i].target; t != nil && !yield(t) {
			return
		}
	}
}

// fail ends all waits for the target, and makes later operations on it fail.
func (t *target) fail(err error) {
	if t.err == nil {
		t.err = err
		t.part.ready.Store(nil)
		t.wakeAll()
	}
}

// wakeAll makes every goroutine that waits for the target look again.
func (t *target) wakeAll() {
	s := t.window.service
	s.wake(&t.flushers)
	s.wake(&t.others)
	s.wake(&t.lockers)
	if t.peer != nil {
		s.wake(&t.peer.stalled)
	}
}

// record returns a record for the target's window.
func (w *Window) record(k kind) record { return record{kind: k, window: w.comm.Context()} }
