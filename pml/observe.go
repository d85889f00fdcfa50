package pml

import (
	"context"
	gotrace "runtime/trace"
	"time"

	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/internal/profile/format"
	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// A wait is observed by a profile, which counts it as waiting until the peer is ready and as moving
// data from then on, and by Go's execution tracer, in which it is a region.

// UnknownPeer stands for the world rank of a wait that is for no one rank.
const UnknownPeer = format.OtherPeer

// Observation is a wait that is being observed. Its methods need the engine's lock.
type Observation struct {
	region *gotrace.Region
	call   *profile.Call
	task   *Task         // This is set in place of call in a nonblocking collective.
	since  time.Duration // for a task
}

func (e *Engine) observed() bool { return e.profile != nil || gotrace.IsEnabled() }

// observe begins to observe a wait for a world rank. The region's name is what.
func (e *Engine) observe(ctx context.Context, what string, peer int) (o Observation) {
	if gotrace.IsEnabled() {
		o.region = gotrace.StartRegion(ctx, what)
	}
	switch ctx := ctx.(type) {
	case *profile.Call:
		o.call = ctx
		ctx.BeginWait(peer)
	case *Task:
		if e.profile != nil {
			o.task, o.since = ctx, cpu.Now()
		}
	}
	return o
}

// Observed reports whether waits need [Port.Observe].
func (p *Port) Observed() bool { return (*Engine)(p).observed() }

// Observe begins to observe a wait for a world rank. What names it in Go's execution traces.
func (p *Port) Observe(ctx context.Context, what string, peer int) Observation {
	return (*Engine)(p).observe(ctx, what, peer)
}

// End ends a wait, which has turned out to be for peer. If ready is not zero, the peer was ready
// from that [cpu.Now] on.
func (o Observation) End(peer int, ready time.Duration) {
	if o.region != nil {
		o.region.End()
	}
	if o.call != nil {
		o.call.EndWait(peer, ready)
	} else if o.task != nil {
		task := o.task.op
		if call := task.engine.taskWaiters[task.comm.Context()]; call != nil {
			call.AddWait(peer, o.since, ready)
		}
	}
}

// FromTheStart is the time at which the peer was ready in a wait that only moves data.
const FromTheStart time.Duration = 1

// awaitObserved is [Engine.awaitPending] for one who observes it.
func (e *Engine) awaitObserved(ctx context.Context, o *op) error {
	what := "weft: wait for a message"
	if o.role == sending {
		what = "weft: wait for a receiver"
	}
	r, observation := o.request(), e.observe(ctx, what, o.awaited())
	err := e.awaitPending(ctx, o)
	observation.End(r.outcome())
	return err
}

// blockObserved is [Engine.block] for a wait that any one of some requests ends.
func (e *Engine) blockObserved(ctx context.Context, w *wait, reqs []Request) error {
	observation := e.observe(ctx, "weft: wait for any request", UnknownPeer)
	err := e.block(ctx, w, false)
	var first Request
	for _, r := range reqs {
		if r.live() && !r.pending() {
			first = r
			break
		}
	}
	observation.End(first.outcome())
	return err
}

// isSetSoon looks at a flag for about a microsecond. To observe a shorter wait would cost as much as
// the wait, and it is only the time that data takes from one core to another.
func isSetSoon(f Flag) bool {
	for range 32 {
		if f.IsSet() {
			return true
		}
	}
	return false
}

// awaited returns the world rank that an operation is with.
func (o *op) awaited() int {
	if o.peer == nil {
		return UnknownPeer
	}
	return o.peer.rank
}

// outcome returns the arguments of [Observation.End] after a wait for r.
func (r Request) outcome() (peer int, ready time.Duration) {
	switch {
	case !r.live():
		return UnknownPeer, 0
	case r.op.extension == nil:
		return r.op.awaited(), 0
	}
	return r.op.awaited(), r.op.movingSince
}

// noteMoving notes that the data of an operation has been moving for some time.
func (o *op) noteMoving(already time.Duration) {
	if o.engine.profile != nil {
		o.extend()
		o.movingSince = max(cpu.Now()-already, FromTheStart)
	}
}

// timeMoving tells a sender whose memory was read how much of its wait was not for the receive.
func (o *op) timeMoving() int64 {
	if o.movingSince == 0 {
		return 0
	}
	return int64(cpu.Now() - o.movingSince)
}

// observeTask counts the waits of the tasks in o's context toward a call that waits for o,
// until the result's end is called.
func (e *Engine) observeTask(ctx context.Context, o *op) (t taskObservation) {
	t.engine, t.contextID = e, o.comm.Context()
	if gotrace.IsEnabled() {
		t.region = gotrace.StartRegion(ctx, "weft: wait for a nonblocking collective")
	}
	if t.call, _ = ctx.(*profile.Call); t.call != nil {
		if e.taskWaiters == nil {
			e.taskWaiters = map[uint32]*profile.Call{}
		}
		e.taskWaiters[t.contextID] = t.call
	}
	return t
}

type taskObservation struct {
	engine    *Engine
	contextID uint32
	region    *gotrace.Region
	call      *profile.Call
}

func (t taskObservation) end() {
	if t.region != nil {
		t.region.End()
	}
	if t.engine.taskWaiters[t.contextID] == t.call {
		delete(t.engine.taskWaiters, t.contextID)
	}
}
