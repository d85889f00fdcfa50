package pml

import (
	"context"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/pool"
)

// waiting is who waits. One waiter polls and completes the others' operations;
// the rest are parked goroutines, and hold no thread.
type waiting struct {
	polling    bool
	parked     list.List[waiter]
	woken      int // satisfied and no longer parked, but not yet running
	relief     int // likewise, but woken only to poll; the poller does not make way for these
	company    int // for how many more yields other goroutines are taken to be about
	selectors  int // pending operations with a Done channel
	waiters    pool.Records[waiter]
	pacer      pacer
	procs      procs
	emptyPolls int // by calls that do not wait
}

// ends counts completions. A poller watches the count and not a state, because while
// the lock is free another goroutine may collect an operation and reuse its record.
type ends uint32

// waiter is a goroutine that waits for any one of some operations.
type waiter struct {
	ends     ends
	ops      []*op
	node     list.Node[waiter]
	signal   chan struct{}
	rising   bool      // signaled, and not yet running
	deadline bool      // its context has one; set when it parks
	seen     time.Time // when the background goroutine first found it waiting
}

func (e *Engine) newWaiter() *waiter {
	w := e.waiters.Get()
	if w.signal == nil {
		w.signal = make(chan struct{}, 1)
	}
	return w
}

func (w *waiter) watch(o *op) {
	w.ops = append(w.ops, o)
	o.waiters = append(o.waiters, w)
}

func (e *Engine) dismiss(w *waiter) {
	for i, o := range w.ops {
		if len(o.waiters) > 0 {
			o.waiters = slices.DeleteFunc(o.waiters, func(other *waiter) bool { return other == w })
		}
		w.ops[i] = nil
	}
	w.ends, w.deadline, w.seen, w.ops = 0, false, time.Time{}, w.ops[:0]
	e.waiters.Put(w)
}

// finish is the end of a blocking call.
func (e *Engine) finish(ctx context.Context, o *op) (Status, error) {
	e.conclude(ctx, o)
	if status := o.status; o.bare() {
		e.putOp(o)
		return status, nil
	}
	return e.collect(o)
}

// conclude returns when o is complete, having withdrawn it if ctx ended.
func (e *Engine) conclude(ctx context.Context, o *op) {
	e.flush()
	if err := e.await(ctx, o); err != nil {
		e.withdraw(o, err)
		_ = e.await(context.Background(), o)
	}
}

// await returns nil when o is complete, or else ctx's error. A wait that ends while
// it still spins needs no waiter.
func (e *Engine) await(ctx context.Context, o *op) error {
	if e.gaveUp {
		e.giveUpAgain(o)
	}
	if o.state == complete {
		return nil
	}
	before := o.ends
	spun := e.relieved() || e.spin(ctx, &o.ends)
	if o.ends != before {
		return nil
	}
	w := e.newWaiter()
	w.watch(o)
	return e.block(ctx, w, spun)
}

// block returns nil when w is satisfied, or else ctx's error, and dismisses w. It
// releases the lock meanwhile. If the caller has spun, it starts by parking.
func (e *Engine) block(ctx context.Context, w *waiter, spun bool) (err error) {
	for ; w.ends == 0; spun = false {
		if err = ctx.Err(); err != nil {
			break
		}
		if spun || e.relieved() || e.spin(ctx, &w.ends) {
			e.park(ctx, w)
		}
	}
	e.dismiss(w)
	return err
}

func (e *Engine) park(ctx context.Context, w *waiter) {
	_, w.deadline = ctx.Deadline()
	if e.attended() {
		e.company = 64
		e.procs.queued()
	}
	e.parked.Push(&w.node, w)
	e.mu.Unlock()
	signaled := true
	if done := ctx.Done(); done == nil {
		<-w.signal // much cheaper than a select
	} else {
		select {
		case <-w.signal:
		case <-done:
			signaled = false
		}
	}
	e.enter()
	if w.node.Owner != nil {
		e.parked.Remove(&w.node)
		return
	}
	if w.ends != 0 {
		e.woken--
	} else {
		e.relief--
	}
	w.rising = false
	if !signaled {
		<-w.signal
	}
}

func (e *Engine) satisfy(w *waiter) {
	if w.ends != 0 {
		return
	}
	w.ends = 1
	if w.node.Owner != nil {
		e.unpark(w)
	}
	if w.rising {
		e.relief--
		e.woken++
	}
}

func (e *Engine) unpark(w *waiter) {
	e.parked.Remove(&w.node)
	w.rising = true
	e.relief++
	w.signal <- struct{}{}
}

// relieved reports whether a waiter can leave the polling to another. While satisfied
// ones have yet to run, it is left to the last of them, which then finds a batch.
func (e *Engine) relieved() bool { return e.polling || e.woken > 0 }

// attended reports whether a waiter polls, or is about to.
func (e *Engine) attended() bool { return e.polling || e.woken+e.relief > 0 }

// handOver sees that those who still wait are not left without a poller.
func (e *Engine) handOver() {
	switch {
	case e.attended() || e.resting:
	case !e.parked.Empty():
		e.unpark(e.parked.First())
	default:
		e.ring()
	}
}
