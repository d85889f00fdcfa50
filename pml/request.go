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

// noEngine stands in as the engine of requests that failed because they had none.
var noEngine = &Engine{closeState: closeState{closing: true, closed: true}}

// Failed returns a request that is complete, with err as its result.
func Failed(err error) Request {
	return Request{op: &op{engine: noEngine, status: noStatus, extension: &extension{err: err}}}
}

func (o *op) request() Request { return Request{o, o.gen} }

// live reports whether the request has yet to be collected. Like pending and collect, it
// needs the engine's lock.
func (r Request) live() bool { return r.op != nil && r.op.gen == r.gen }

func (r Request) pending() bool { return r.live() && r.op.state != complete }

func (r Request) collect() (Status, error) {
	if !r.live() {
		return noStatus, nil
	}
	err := r.op.collect()
	return r.op.status, err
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
	e.driver.Enter()
	defer e.driver.Leave()
	e.driver.Flush()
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
	e.driver.Enter()
	defer e.driver.Leave()
	e.driver.Flush()
	if r.pending() {
		if e.driver.PollOnce(); r.pending() {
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
	e.driver.Enter()
	defer e.driver.Leave()
	e.driver.Flush()
	if !r.pending() {
		return closedChannel
	}
	if r.op.extend(); r.op.done == nil {
		r.op.done = make(chan struct{})
		e.driver.Subscribe()
	}
	return r.op.done
}

// Cancel withdraws the operation if it is still unmatched.
func (r Request) Cancel() {
	if r.op == nil {
		return
	}
	e := r.op.engine
	e.driver.Enter()
	defer e.driver.Leave()
	if r.pending() {
		r.op.withdraw(errCanceled)
	}
}

// engineOf returns the engine that the requests share, ignoring those that have none.
func engineOf[R ~handle](ctx context.Context, reqs []R) (*Engine, error) {
	if ctx == nil {
		return nil, errNilContext
	}
	e := noEngine
	for i := range reqs {
		switch o := Request(reqs[i]).op; {
		case o == nil || o.engine == e || o.engine == noEngine:
		case e == noEngine:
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
	e.driver.Enter()
	defer e.driver.Leave()
	e.driver.Flush()
	for i := range reqs {
		if r := Request(reqs[i]); r.pending() {
			if err := e.await(ctx, r.op); err != nil {
				return err
			}
		}
	}
	var failures []error
	for i := range reqs {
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

// WaitAny collects the first request that is complete, or returns -1 if none is left.
func WaitAny[R ~handle](ctx context.Context, reqs []R) (int, Status, error) {
	e, err := engineOf(ctx, reqs)
	if err != nil {
		return -1, noStatus, err
	}
	e.driver.Enter()
	defer e.driver.Leave()
	e.driver.Flush()
	for {
		for i := range reqs {
			if r := Request(reqs[i]); r.live() && !r.pending() {
				status, err := r.collect()
				return i, status, err
			}
		}
		w := e.spareWaits.Get()
		for i := range reqs {
			if r := Request(reqs[i]); r.live() {
				w.add(r.op)
			}
		}
		if len(w.ops) == 0 {
			e.spareWaits.Put(w)
			return -1, noStatus, nil
		}
		if err := e.block(ctx, w, false); err != nil {
			return -1, noStatus, err
		}
	}
}
