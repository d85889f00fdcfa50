package pml

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/container/list"
)

// Deferral is a goroutine that some tasks need, and that has not been started yet. To start one
// wakes a thread, which costs many times a short collective. If a wait claims the work first,
// it never has to be.
type Deferral struct {
	// Launch starts the goroutine, unless the work has been taken. It is called under the engine's lock.
	Launch func()
	node   list.Node[Deferral] // in the engine's list
}

// Defer leaves d to be launched as soon as anything but a claim could depend on it: by the next
// poll, whether the program's or the background goroutine's, by a test, a cancellation or any
// other wait of a task, and by Close.
func (c *Comm) Defer(d *Deferral) {
	e := c.engine
	e.driver.Enter()
	if e.taskSleepers > 0 || e.closing || e.cfg.Progress.Manual {
		d.Launch()
	} else if d.node.Owner == nil {
		e.deferrals.Push(&d.node, d)
		e.updateBacklogged()
	}
	e.driver.Leave()
}

func (e *Engine) launchDeferred() {
	for d := e.deferrals.First(); d != nil; d = e.deferrals.First() {
		e.forgetDeferral(d)
		d.Launch()
	}
}

func (e *Engine) forgetDeferral(d *Deferral) {
	if d != nil && d.node.Owner != nil {
		e.deferrals.Remove(&d.node)
		e.updateBacklogged()
	}
}

// claim reports whether a wait is to do a task's work itself.
func (e *Engine) claim(ctx context.Context, t *Task) bool {
	if ctx.Done() != nil || !t.worker.Claim() {
		return false
	}
	e.forgetDeferral(t.Deferral)
	return true
}

// runClaimable does the work of those requests that are tasks, and can be claimed. That is only
// possible in their turn, and programs list them in the order of their starts or in the reverse.
func (e *Engine) runClaimable(ctx context.Context, reqs []Request) {
	run := func(r Request) {
		if r.live() && r.op.state == delegated && e.claim(ctx, r.op.task) {
			_ = e.awaitClaimed(ctx, r.op, true) // A claim means that ctx cannot end.
		}
	}
	for _, r := range reqs {
		run(r)
	}
	for _, r := range slices.Backward(reqs) {
		run(r)
	}
}
