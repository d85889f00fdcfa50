package pml

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/errs"
)

// handle lets package mpi pass slices of its own request type without copying them.
type handle = struct {
	op  *op
	gen uint64
}

// Request is one use of an operation's record. Once that is collected the
// generations differ, and every copy acts as the zero Request.
type Request handle

// nowhere stands in as the engine of requests that failed for want of one.
var nowhere = &Engine{closure: closure{closing: true, closed: true}}

// Failed returns a request that is complete, with err as its result.
func Failed(err error) Request {
	return Request{op: &op{engine: nowhere, use: use{status: noStatus, err: err}}}
}

// Failed returns a request whose error Close reports, unless a wait does.
func (c *Comm) Failed(err error) Request {
	if c == nil {
		return Failed(errNilComm)
	}
	c.engine.lock()
	defer c.engine.mu.Unlock()
	o := c.engine.settled(noStatus, err)
	return Request{o, o.gen}
}

// These two need the engine's lock.
func (r Request) live() bool    { return r.op != nil && r.op.gen == r.gen }
func (r Request) pending() bool { return r.live() && r.op.state != complete }

func (r Request) collect() (Status, error) {
	if !r.live() {
		return noStatus, nil
	}
	return r.op.engine.collect(r.op)
}

// Pending reports whether the request is not yet complete. It collects nothing.
func (r Request) Pending() bool {
	if r.op == nil {
		return false
	}
	e := r.op.engine
	e.lock()
	defer e.mu.Unlock()
	return r.pending()
}

// Wait returns the request's result, or ctx's error with the request still pending.
func (r Request) Wait(ctx context.Context) (Status, error) {
	if r.op == nil {
		return noStatus, nil
	}
	if ctx == nil {
		return noStatus, errNilContext
	}
	e := r.op.engine
	e.enter()
	defer e.leave()
	e.flush()
	if r.pending() {
		if err := e.await(ctx, r.op); err != nil {
			return noStatus, err
		}
	}
	return r.collect()
}

// Test makes progress, and returns the request's result if it is complete.
func (r Request) Test() (Status, bool, error) {
	if r.op == nil {
		return noStatus, true, nil
	}
	e := r.op.engine
	e.enter()
	defer e.leave()
	e.flush()
	if r.pending() {
		if e.pollOnce(); r.pending() {
			return noStatus, false, nil
		}
	}
	status, err := r.collect()
	return status, true, err
}

var closedChannel = func() chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

// Done returns a channel that is closed when the request is complete.
func (r Request) Done() <-chan struct{} {
	if r.op == nil {
		return closedChannel
	}
	e := r.op.engine
	e.enter()
	defer e.leave()
	e.flush()
	if !r.pending() {
		return closedChannel
	}
	if r.op.done == nil {
		r.op.done = make(chan struct{})
		e.selectors++
	}
	return r.op.done
}

// Cancel withdraws the operation if it is still unmatched.
func (r Request) Cancel() {
	if r.op == nil {
		return
	}
	e := r.op.engine
	e.enter()
	defer e.leave()
	if r.pending() {
		e.withdraw(r.op, errCanceled)
	}
}

// engineOf returns the engine that the requests share, ignoring those that have none.
func engineOf[R ~handle](ctx context.Context, reqs []R) (*Engine, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	e := nowhere
	for i := range reqs {
		switch o := Request(reqs[i]).op; {
		case o == nil || o.engine == e || o.engine == nowhere:
		case e == nowhere:
			e = o.engine
		default:
			return nil, errs.Invalid("request %d belongs to another job than those before it", i)
		}
	}
	return e, nil
}

// WaitEach waits for every request and joins their errors. It gives each status to a
// function, if that is not nil. If ctx ends, it collects nothing.
func WaitEach[R ~handle](ctx context.Context, reqs []R, each func(int, Status)) error {
	e, err := engineOf(ctx, reqs)
	if err != nil {
		return err
	}
	e.enter()
	defer e.leave()
	e.flush()
	for rest := skipComplete(reqs); len(rest) > 0; rest = skipComplete(rest[1:]) {
		if err := e.await(ctx, Request(rest[0]).op); err != nil {
			return err
		}
	}
	var failures []error
	for i := 0; i < len(reqs); i++ {
		if each == nil {
			if i += collectBare(e, reqs[i:]); i == len(reqs) {
				break
			}
		}
		status, err := Request(reqs[i]).collect()
		if err != nil {
			failures = append(failures, fmt.Errorf("request %d: %w", i, err))
		}
		if each != nil {
			each(i, status)
		}
	}
	return errors.Join(failures...)
}

// These two are apart so that their loops make no call, and keep their registers.

//go:noinline
func skipComplete[R ~handle](reqs []R) []R {
	for i, r := range reqs {
		if Request(r).pending() {
			return reqs[i:]
		}
	}
	return nil
}

// collectBare collects the leading requests that have nothing to report, and counts them.
//
//go:noinline
func collectBare[R ~handle](e *Engine, reqs []R) int {
	for i := range reqs {
		r := Request(reqs[i])
		if !r.live() || !r.op.bare() {
			return i
		}
		e.putOp(r.op)
	}
	return len(reqs)
}

// WaitAny collects the first request that is complete, or returns -1 if none is left.
func WaitAny[R ~handle](ctx context.Context, reqs []R) (int, Status, error) {
	e, err := engineOf(ctx, reqs)
	if err != nil {
		return -1, noStatus, err
	}
	e.enter()
	defer e.leave()
	e.flush()
	for {
		for i := range reqs {
			if r := Request(reqs[i]); r.live() && !r.pending() {
				status, err := r.collect()
				return i, status, err
			}
		}
		w := e.newWaiter()
		for i := range reqs {
			if r := Request(reqs[i]); r.live() {
				w.watch(r.op)
			}
		}
		if len(w.ops) == 0 {
			e.dismiss(w)
			return -1, noStatus, nil
		}
		if err := e.block(ctx, w, false); err != nil {
			return -1, noStatus, err
		}
	}
}
