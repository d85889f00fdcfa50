package rma

import (
	"context"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// PutNotify is [Window.Put], and then a notice for [Window.WaitNotify].
func (w *Window) PutNotify(src []byte, n, rank, at int) error {
	if w.profiled() {
		defer w.recordAccess(nil, rank, len(src)).End()
	}
	a := w.direct(rank, at, n)
	if a == nil {
		var err error
		if a, err = w.startNotify(src, n, rank, at); a == nil {
			return failed("PutNotify", err)
		}
	}
	move(a.data[at*w.width:][:len(src)], src)
	e := &a.entries[w.rank]
	e.notices.Add(1)
	if e.ownerSleeps.Load() != 0 && e.ownerSleeps.Swap(0) != 0 {
		w.driver.Enter()
		w.wake(rank, w.rank)
		w.driver.Leave()
	}
	return nil
}

// startNotify is [Window.start] for a notifying put. Its data never goes by RDMA, which
// keeps no order with the notice.
func (w *Window) startNotify(src []byte, n, rank, at int) (*area, error) {
	if rank == pml.ProcNull {
		return nil, w.checkOpen()
	}
	t, err := w.enter(rank, at, n)
	if err != nil {
		return nil, err
	}
	defer w.driver.Leave()
	if a := t.area(); a != nil && t.err == nil {
		return a, nil
	}
	if err := t.admit(context.Background()); err != nil {
		return nil, err
	}
	if r := w.record(put); len(src) > 0 {
		r.offset, r.size = at*w.width, len(src)
		t.request(r).data = datatype.Slice(src)
	}
	t.request(w.record(notify))
	t.peer.send()
	return nil, nil
}

// wake makes the goroutines of one rank that wait for another, in this window, look again.
func (w *Window) wake(sleeper, awaited int) {
	if sleeper != w.rank {
		r := w.record(wake)
		r.offset = awaited
		w.peer(sleeper).post(r)
	} else if t := w.parts[awaited].target; t != nil {
		w.service.wake(&t.others)
		t.wakeFirstLocker()
	}
}

// WaitNotify takes the next notice from a rank. Those that came before its loss can still be taken.
func (w *Window) WaitNotify(ctx context.Context, from int) error {
	return failed("WaitNotify", w.waitNotify(ctx, from))
}

func (w *Window) waitNotify(ctx context.Context, from int) error {
	if w.mustRecord(ctx) {
		defer w.comm.Record(&ctx).End()
	}
	if err := checkContext(ctx); err != nil {
		return err
	}
	if from == pml.ProcNull {
		return w.checkOpen()
	}
	t, err := w.enter(from, 0, 0)
	if err != nil {
		return err
	}
	defer w.driver.Leave()
	if e := &w.own().entries[from]; e.notices.Load() == t.noticesTaken {
		if err := t.awaitNotice(ctx, e); err != nil {
			return err
		}
	}
	t.noticesTaken++
	return nil
}

// own returns this rank's area, or nil once it is freed.
func (w *Window) own() *area { return w.parts[w.rank].area.Load() }

func (t *target) awaitNotice(ctx context.Context, e *entry) error {
	if t.peer != nil && !t.toldAwaited {
		t.toldAwaited = true
		t.peer.post(t.window.record(awaitNotices))
	}
	w := t.newWaiter(ctx, forNotice, &t.others)
	defer w.release()
	if t.area() != nil {
		w.word, w.sleeps = &e.notices, &e.ownerSleeps
	}
	if err := w.until(func() bool { return t.window.closed || e.notices.Load() > t.noticesTaken }); err != nil {
		return err
	}
	if t.window.closed {
		return t.window.whyClosed()
	}
	return nil
}

// endIfAbandoned ends a wait for a notice from a rank that is in the job's Close, and so will send none.
func (w *waiter) endIfAbandoned(now time.Time) {
	if t := w.target; w.why == forNotice && t.peer != nil && t.err == nil && t.peer.channel.HasLeft(now) {
		w.err = fmt.Errorf("%w: %w on rank %d, which sent no such notice", errs.ErrCanceled, errs.ErrClosed, t.rank)
		t.window.driver.Satisfy(&w.Waiter)
	}
}
