package rma

import (
	"cmp"
	"context"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/pml"
)

// fence keeps this goroutine's later loads and stores behind its earlier ones. That is all that
// is left to do for a direct operation.
func fence() {
	var word atomic.Uint32
	word.Swap(1)
}

// Flush returns when the operations that this rank has started toward a rank are done at both ends.
func (w *Window) Flush(ctx context.Context, rank int) error {
	err := checkContext(ctx)
	if err == nil && w.direct(rank, 0, 0) == nil {
		err = w.flushSlowly(ctx, rank)
	}
	fence()
	return failed("Flush", err)
}

func (w *Window) flushSlowly(ctx context.Context, rank int) error {
	if w.mustRecord(ctx) {
		defer w.comm.Record(&ctx).End()
	}
	if rank == pml.ProcNull {
		return w.checkOpen()
	}
	t, err := w.enterToFinish(rank, 0, 0)
	if err != nil {
		return err
	}
	defer w.driver.Leave()
	return t.flush(ctx)
}

func (t *target) flush(ctx context.Context) error {
	t.askForReply()
	if err := t.awaitTransfers(ctx); err != nil {
		return err
	}
	if t.err != nil || t.done == t.started {
		return t.err
	}
	t.askForReply() // A transfer may have failed, and become a record.
	_, err := t.awaitReply(ctx, t.started, forFlush)
	return err
}

// askForReply sends the queued records, with a request that makes the target confirm them all.
func (t *target) askForReply() {
	if t.err != nil || t.done == t.started {
		return
	}
	if t.asked < t.started {
		t.request(t.window.record(flush))
	}
	t.peer.send()
}

// awaitReply returns when the target has confirmed an operation, which is the last so far. If
// that was a fetch, it returns the value.
func (t *target) awaitReply(ctx context.Context, serial uint64, why reason) (Word, error) {
	w := t.newWaiter(ctx, why, &t.flushers)
	defer w.release()
	w.goal = serial
	err := w.until(func() bool { return t.done >= serial })
	return w.value, err
}

// onReply notes that all operations up to one are done, and gives a fetch its value.
func (t *target) onReply(serial uint64, value Word) {
	if t.err != nil {
		return // The target has closed the window, and has answered without applying the operation.
	}
	t.done = serial
	for w := t.flushers.First(); w != nil && w.goal <= serial; w = t.flushers.First() {
		w.value = value
		w.leaveQueue()
		t.window.driver.Satisfy(&w.Waiter)
	}
}

// FlushAll is [Window.Flush] for every rank.
func (w *Window) FlushAll(ctx context.Context) error { return failed("FlushAll", w.flushAll(ctx)) }

func (w *Window) flushAll(ctx context.Context) error {
	if w.mustRecord(ctx) {
		defer w.comm.Record(&ctx).End()
	}
	if err := checkContext(ctx); err != nil {
		return err
	}
	defer fence()
	if w != nil && len(w.neighbors) == len(w.parts) && w.direct(w.rank, 0, 0) != nil {
		return nil
	}
	if _, err := w.enterToFinish(w.Rank(), 0, 0); err != nil {
		return err
	}
	defer w.driver.Leave()
	return w.flushRemote(ctx)
}

// flushRemote asks all targets before it waits for any. It goes on after a loss, since the
// slices that were lent for other targets are still in use.
func (w *Window) flushRemote(ctx context.Context) (err error) {
	for _, t := range w.remote {
		t.askForReply()
	}
	for _, t := range w.remote {
		if t.done != t.started || !t.transfers.Empty() {
			err = cmp.Or(err, t.flush(ctx))
		}
	}
	return err
}

// Fence is FlushAll and then a barrier.
func (w *Window) Fence(ctx context.Context) error {
	if w.mustRecord(ctx) {
		defer w.comm.Record(&ctx).End()
	}
	if w == nil {
		return failed("Fence", errNilWindow)
	}
	group := w.group.Load()
	if group == nil {
		return failed("Fence", errClosed)
	}
	err := w.flushAll(ctx)
	return failed("Fence", cmp.Or(err, coll.Barrier(ctx, group))) // The others wait in the barrier, whatever happened here.
}
