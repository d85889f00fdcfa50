package pml

import (
	"context"

	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/internal/progress"
)

// Request is one use of an operation's record. Once that is collected the generations
// differ, and every copy of the Request acts as the zero one.
type Request struct {
	op  *op
	gen uint64
}

// noEngine stands in as the engine of requests that failed because they had none.
var noEngine = func() *Engine {
	e := &Engine{closeState: closeState{closing: true, closed: true}}
	e.driver.Init(nil, nil, progress.Config{})
	return e
}()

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
	var call *profile.Call
	if e.profile != nil {
		if call = recordWait(&ctx, r); call != nil {
			defer call.End()
		}
	}
	e.driver.Flush()
	if r.pending() {
		if err := e.await(ctx, r.op); err != nil {
			return noStatus, err
		}
	}
	if call != nil {
		noteCollected(call, r)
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
	var call *profile.Call
	if e.profile != nil {
		if call = recordWait(nil, r); call != nil {
			defer call.End()
		}
	}
	e.driver.Flush()
	if r.pending() {
		if r.op.state == delegated {
			e.yieldToTask()
		}
		e.driver.PollOnce()
		if r.pending() {
			call.SetFruitless()
			return noStatus, false, nil
		}
	}
	if call != nil {
		noteCollected(call, r)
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
	r.op.extend()
	if r.op.done == nil {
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
