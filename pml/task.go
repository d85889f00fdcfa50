package pml

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/internal/container/list"
)

// Task is a request that a goroutine above pml carries out by blocking calls, as that of a
// nonblocking collective is. It is also the context for those calls, which [Request.Cancel]
// ends. The zero Task is ready for use, and so is one that is complete.
type Task struct {
	context.Context
	// Deferral, if it is not nil, is the one that may be passed to [Comm.Defer] for this task.
	Deferral *Deferral

	cancel context.CancelFunc
	op     *op
	worker Worker
	node   list.Node[Task] // in the engine's list
}

// Worker is what carries out a [Task].
type Worker interface {
	// Withdraw is called when the task is canceled, under the engine's lock. If the work has
	// not begun, it never will, and Withdraw returns the error with which the task is complete.
	Withdraw() error
	// Claim is called under the engine's lock by a wait that nothing else can end. If it reports
	// true, the wait calls Run without the lock, which does the work and completes the task.
	Claim() bool
	Run()
}

var errTaskCanceled = fmt.Errorf("%w: %w", errCanceled, context.Canceled)

// Err returns nil until the task is canceled, and then an error that is both ErrCanceled and
// [context.Canceled].
func (t *Task) Err() error {
	if t.Context.Err() != nil {
		return errTaskCanceled
	}
	return nil
}

// Start returns the request of a task on c, and reports whether it is pending. If refusal is
// not nil, or Close has been called, it has failed instead.
func (t *Task) Start(c *Comm, w Worker, refusal error) (r Request, pending bool) {
	if t.Context == nil || t.Err() != nil {
		t.Context, t.cancel = context.WithCancel(context.Background())
	}
	e := c.engine
	e.driver.Enter()
	defer e.driver.Leave()
	if refusal == nil && e.closing {
		refusal = errClosed
	}
	if refusal != nil {
		return e.notStarted(refusal).request(), false
	}
	o := e.newOp()
	o.extend()
	o.state, o.comm, o.peer, o.status, o.task = delegated, c, nil, noStatus, t
	t.op, t.worker = o, w
	e.tasks.Push(&t.node, t)
	return o.request(), true
}

// Complete gives a pending task its result.
func (t *Task) Complete(err error) {
	e := t.op.engine
	e.driver.Lock()
	t.complete(err)
	e.driver.Unlock()
}

func (t *Task) complete(err error) {
	o := t.op
	o.engine.tasks.Remove(&t.node)
	t.op, o.task, o.state = nil, nil, complete
	for _, w := range o.waits {
		select {
		case w.taskEnded <- struct{}{}:
		default:
		}
	}
	switch o.notifyWaiters(); {
	case errors.Is(err, errTaskCanceled):
		o.err = err // Close need not mention it.
	case err != nil:
		o.fail(err)
	}
}

func (t *Task) withdraw() {
	t.cancel()
	defer t.op.engine.launchDeferred()
	if err := t.worker.Withdraw(); err != nil {
		t.complete(err)
	}
}

// awaitTask is [Engine.await] for a task. It sleeps without polling, which the task's goroutine does.
func (e *Engine) awaitTask(ctx context.Context, o *op) error {
	return e.awaitClaimed(ctx, o, e.claim(ctx, o.task))
}

// awaitClaimed is awaitTask, once it is known whether the wait is to do the work itself.
func (e *Engine) awaitClaimed(ctx context.Context, o *op, claimed bool) error {
	if e.observed() {
		defer e.observeTask(ctx, o).end()
	}
	w := e.spareWaits.Get()
	if w.taskEnded == nil {
		w.taskEnded = make(chan struct{}, 1)
	}
	w.add(o)
	_, w.hasDeadline = ctx.Deadline()
	if claimed {
		e.runWorker(o.task.worker)
	}
	for !w.Satisfied() && ctx.Err() == nil {
		e.launchDeferred()
		e.taskSleepers++
		e.driver.Leave()
		if done := ctx.Done(); done == nil {
			<-w.taskEnded // This costs much less than a select.
		} else {
			select {
			case <-w.taskEnded:
			case <-done:
			}
		}
		e.driver.Enter()
		e.taskSleepers--
	}
	return e.block(ctx, w, false) // It returns at once.
}

// runWorker takes the lock again even if the work ends the goroutine, as its callers defer the release.
func (e *Engine) runWorker(w Worker) {
	e.driver.Leave()
	defer e.driver.Enter()
	w.Run()
}

// yieldToTask is the progress that a test of a task makes: its goroutine may need this thread.
func (e *Engine) yieldToTask() {
	e.launchDeferred()
	e.driver.Leave()
	runtime.Gosched()
	e.driver.Enter()
}

// awaitTasks returns when the tasks that are pending now have ended, or ctx has.
func (e *Engine) awaitTasks(ctx context.Context) {
	var pending []Request
	for t := range e.tasks.All {
		pending = append(pending, t.op.request())
	}
	for _, r := range pending {
		if r.pending() && e.awaitTask(ctx, r.op) != nil {
			return
		}
	}
}

// programWaits returns the waits of the program that an operation holds up. A task's goroutine
// is not the program's, so in place of its wait stand those for any task with that context id.
func (o *op) programWaits() []*wait {
	if o.extension == nil {
		return nil
	}
	if !slices.ContainsFunc(o.waits, func(w *wait) bool { return w.ofTask }) {
		return o.waits
	}
	var waits []*wait
	for t := range o.engine.tasks.All {
		if t.op.comm.bits == o.comm.bits {
			waits = append(waits, t.op.waits...)
		}
	}
	return waits
}
