package pml

import (
	"context"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/progress"
)

// wait is a call that is blocked until any one of some operations completes.
type wait struct {
	progress.Waiter
	ops         []*op
	node        list.Node[wait] // in the engine's list
	hasDeadline bool            // Its context has one.
	ofTask      bool            // Its context is a [Task].
	taskEnded   chan struct{}   // wakes it in [Engine.awaitTask].
	firstSeen   time.Time       // This is when a review first found it.
}

func (w *wait) add(o *op) {
	o.extend()
	w.ops = append(w.ops, o)
	o.waits = append(o.waits, w)
}

// finishAndLeave is the end of a blocking call: it waits for o, collects it, and releases the lock.
func (e *Engine) finishAndLeave(ctx context.Context, o *op) (status Status, err error) {
	if err := e.await(ctx, o); err != nil {
		e.withdrawAndAwait(o, err)
	}
	if !o.tryRecycle() { // This is collect's first step, which the compiler inlines here.
		err = o.collect()
	}
	status = o.status
	e.driver.Leave()
	return status, err
}

// withdrawAndAwait returns when o has been withdrawn or, if it had matched, has run to its end.
func (e *Engine) withdrawAndAwait(o *op, why error) {
	o.withdraw(why)
	_ = e.await(context.Background(), o) // It fails only when its context ends.
}

// await returns nil when o is complete, or else ctx's error. It releases the lock meanwhile.
func (e *Engine) await(ctx context.Context, o *op) error {
	if e.hasAbandoned {
		o.withdrawIfAbandoned()
	}
	if e.waitPredictor.lastStart != 0 {
		e.waitPredictor.noteWait()
	}
	if o.state == complete || o.state == delegated {
		e.driver.Flush()
		if o.state == delegated {
			return e.awaitTask(ctx, o)
		}
		return nil
	}
	if e.observed() {
		return e.awaitObserved(ctx, o)
	}
	return e.awaitPending(ctx, o)
}

// awaitPending is the part of [Engine.await] that waits. A wait that ends while it still spins needs no [wait].
func (e *Engine) awaitPending(ctx context.Context, o *op) error {
	before := o.completions
	park := e.driver.Spin(ctx, &o.completions)
	if o.completions != before {
		return nil
	}
	w := e.spareWaits.Get()
	w.add(o)
	return e.block(ctx, w, park)
}

// block is [progress.Driver.Wait] for a wait that has its operations. It puts w back for reuse.
func (e *Engine) block(ctx context.Context, w *wait, park bool) error {
	_, w.hasDeadline = ctx.Deadline()
	_, w.ofTask = ctx.(*Task)
	e.waits.Push(&w.node, w)
	err := e.driver.Wait(ctx, &w.Waiter, park)
	e.waits.Remove(&w.node)
	for i, o := range w.ops {
		if o.extension != nil {
			o.waits = slices.DeleteFunc(o.waits, func(other *wait) bool { return other == w })
		}
		w.ops[i] = nil
	}
	w.ops, w.firstSeen = w.ops[:0], time.Time{}
	e.spareWaits.Put(w)
	return err
}
