package rma

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/arena"
	"github.com/weft-hpc/weft/mtl"
)

// Close completes this rank's operations, releases its locks, waits until all ranks have done so,
// and frees the window. After a failure it frees it too.
func (w *Window) Close(ctx context.Context) error {
	if w.mustRecord(ctx) {
		defer w.comm.Record(&ctx).Keep().End()
	}
	switch {
	case w == nil:
		return failed("Close", errNilWindow)
	case ctx == nil:
		return failed("Close", errNilContext)
	}
	group := w.group.Swap(nil)
	if group == nil {
		return failed("Close", errClosed)
	}
	w.driver.Enter()
	err := w.quiesce(ctx)
	w.driver.Leave()
	barrierErr := coll.Barrier(ctx, group)
	w.free(ctx, barrierErr == nil && err == nil)
	if errors.Is(barrierErr, errs.ErrRevoked) || barrierErr != nil && errors.Is(err, errs.ErrClosed) {
		return failed("Close", barrierErr) // That is also why a target has closed before this rank's flush.
	}
	return failed("Close", cmp.Or(err, barrierErr))
}

// quiesce refuses new operations, and returns nil when no record of this rank's is under way.
func (w *Window) quiesce(ctx context.Context) error {
	w.refuseOperations()
	return cmp.Or(w.flushRemote(ctx), w.leaveLocks(ctx))
}

// Quiesce implements [pml.OneSided]. A lock in one window may guard data in another, so all are
// flushed first. If ctx ends before that, the locks stay held, and the others find their holder lost.
func (s *service) Quiesce(ctx context.Context, refusal error) {
	s.closing = refusal
	open := slices.DeleteFunc(slices.Collect(maps.Values(s.windows)), func(w *Window) bool { return w.closed })
	for _, w := range open {
		w.refuseOperations()
	}
	for _, w := range open {
		_ = w.flushRemote(ctx) // The job's Close reports a loss itself.
	}
	for _, w := range open {
		if ctx.Err() == nil {
			_ = w.leaveLocks(ctx)
		}
	}
}

func (w *Window) refuseOperations() {
	w.closed = true
	for t := range w.targets {
		t.part.ready.Store(nil)
		t.wakeAll()
	}
}

// whyClosed is the error for an operation once w.closed is set.
func (w *Window) whyClosed() error { return cmp.Or(w.service.closing, errClosed) }

// leaveLocks returns nil when every owner knows that this rank has done with its lock.
func (w *Window) leaveLocks(ctx context.Context) (err error) {
	for t := range w.targets {
		err = cmp.Or(err, t.leaveLock(ctx))
	}
	return cmp.Or(err, w.flushRemote(ctx))
}

// leaveLock ends this rank's use of a part's lock.
func (t *target) leaveLock(ctx context.Context) error {
	for !t.lockers.Empty() { // They have been woken, and need only to run.
		w := t.newWaiter(context.Background(), forLock, &t.others)
		w.wait(false)
		w.release()
	}
	t.leaving = true
	t.releaseIfLeaving()
	t.returnKeyIfDone()
	if !t.usedLock {
		return nil
	}
	w := t.newWaiter(ctx, forLock, &t.others)
	defer w.release()
	err := w.until(func() bool { return t.requested == noMode })
	if t.usedLock { // The window and its job may be closing at once.
		t.usedLock = false
		t.started++ // This stands for the records for the lock, so that a flush follows them.
	}
	return err
}

// releaseIfLeaving releases the holds of a rank in Close. If its flush has failed, transfers may still
// be under way. An unlock would overtake those, so it is left to the last of them.
func (t *target) releaseIfLeaving() {
	if !t.leaving || !t.transfers.Empty() {
		return
	}
	for m := range t.holds {
		for ; t.holds[m] > 0; t.holds[m]-- {
			t.release(mode(m))
		}
	}
}

// free gives up the window's memory. Unless all ranks are known to be done with the window, the
// service remembers it, so that a peer that goes on using it gets an error and is not dropped.
func (w *Window) free(ctx context.Context, allDone bool) {
	w.driver.Enter()
	s := w.service
	w.closed, w.freed = true, true
	if allDone {
		s.forget(w)
	} else {
		w.tellPeersClosed()
		w.awaitKeyUsers(ctx)
	}
	if key := w.parts[w.rank].key; key != (mtl.Key{}) && s.stopped == nil {
		s.port.Publisher().Withdraw(key)
	}
	for i := range w.parts {
		w.parts[i].area.Store(nil)
	}
	memory := w.memory
	w.memory = nil
	w.driver.Leave()
	if mapped, ok := memory.(arena.Range); ok && !allDone && len(w.neighbors) > 1 {
		mapped.DetachThen(w.releaseStripes)
	} else if memory != nil {
		memory.Detach()
	}
}

// releaseStripes is given the memory that the neighbors go on using. A goroutine that was in the
// midst of an atomic operation when this rank lost that memory has left its stripe locked there.
func (w *Window) releaseStripes(memory []byte) {
	for _, a := range w.areasIn(memory) {
		for i := range a.stripes {
			a.stripes[i].unlockIfHeldBy(w.holder)
		}
	}
}

func (w *Window) tellPeersClosed() {
	for _, p := range w.service.peers.All() {
		if rank, member := w.comm.RankOf(p.rank); member && p.lost == nil {
			w.tellClosed(rank)
		}
	}
}

// tellClosed tells a rank once that the window is closed here. Queued replies that would still
// read the window's memory are changed to say so instead.
func (w *Window) tellClosed(rank int) {
	t := w.target(rank)
	if t.toldClosed {
		return
	}
	t.toldClosed = true
	p, closure := t.peer, w.record(closed)
	for range p.replies.Len() {
		o := *p.replies.At(0)
		if p.replies.Pop(); o.kind == data && o.window == closure.window {
			p.queueReply(closure)
			o = operation{record: w.record(done)}
		}
		*p.replies.Push() = o
	}
	p.reply(closure)
}

// refuse takes a request for a window that has been freed.
func (w *Window) refuse(origin int, r *record) {
	if w.tellClosed(origin); r.kind.hasReply() {
		w.peer(origin).queueReply(w.record(done))
	}
}

func closedThere(rank int) error {
	return fmt.Errorf("%w: rank %d has closed the window, after a failure there", errs.ErrClosed, rank)
}
