package coll

import (
	"context"
	"fmt"
	"runtime/debug"
	"sync"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/pml"
)

// queue holds a group's nonblocking calls in the order in which they were made. One goroutine
// runs them, and exists only while there are some. A blocking call that finds it there takes
// a place in the queue too, and when that is reached the goroutine ends and the caller goes on.
// To switch goroutines costs many times a short collective, so a wait for the first call runs
// it itself if the goroutine has not come yet, and the [launcher] may hold the goroutine back for that.
//
// The engine's lock may be held when mu is taken, and never the other way round.
type queue struct {
	mu      sync.Mutex
	waiting list.List[queuedCall]
	spare   []*queuedCall
	ready   bool // The first call may run, and nobody has taken it.
	launcher
}

// maxSpareCalls is how many records a group keeps for later nonblocking calls.
const maxSpareCalls = 256

type queuedCall struct {
	call
	task      pml.Task
	group     *Group
	node      list.Node[queuedCall]
	number    int
	op        operator
	isTurn    bool // It only keeps the place of a blocking call.
	begun     bool // Its messages were started with it, so it cannot be withdrawn.
	withdrawn bool // It was canceled while it waited, and its request is complete.
}

// start queues a nonblocking collective, if check accepts its arguments and fills in the record.
func (g *Group) start(k kind, op operator, check func(*call) error) pml.Request {
	if g == nil {
		return pml.Failed(k.wrap(errNilComm))
	}
	var record *profile.Call
	if g.comm.Profiled() {
		record = g.comm.Record(nil)
		defer record.End()
	}
	q := g.newQueuedCall(k)
	q.op = op
	request, started := q.task.Start(g.library, q, k.wrap(check(&q.call)))
	if record != nil && started {
		g.describe(record, &q.call)
		g.comm.NoteTask(request)
	}
	g.queue.mu.Lock()
	if !started {
		g.count(0)
		g.recycle(q)
		g.queue.mu.Unlock()
		return request
	}
	deferred := g.enqueue(q)
	if g.queue.mu.Unlock(); deferred {
		g.library.Defer(&g.queue.deferral)
	}
	return request
}

// enqueue needs the lock, and may release it for a while. Its result is that of [Group.setReady].
func (g *Group) enqueue(q *queuedCall) (deferred bool) {
	var before uint64
	q.number, before = g.count(queued)
	g.queue.waiting.Push(&q.node, q)
	if before != 0 {
		if !q.isShort() || q.kind == neighborExchange {
			g.queue.launch() // It would lose its overlap behind a call that is deferred.
		}
		return false
	}
	if q.begun = q.kind == neighborExchange && !g.unusable && g.size > 1; q.begun {
		g.queue.mu.Unlock()
		g.beginExchange(q)
		g.queue.mu.Lock()
	}
	return g.setReady(q.node.Next() == nil)
}

// resumeQueue leaves the group to the calls that wait, if there are any. If a wait has just run
// a call, it gives that back, and may well run the next too.
func (g *Group) resumeQueue(claimed *queuedCall) {
	g.queue.mu.Lock()
	if claimed != nil {
		g.recycle(claimed)
	}
	deferred := false
	if g.queue.waiting.Empty() {
		g.state.And(^uint64(queued))
	} else {
		deferred = g.setReady(claimed != nil)
	}
	if g.queue.mu.Unlock(); deferred {
		g.library.Defer(&g.queue.deferral)
	}
}

func (g *Group) newQueuedCall(k kind) (q *queuedCall) {
	g.queue.mu.Lock()
	defer g.queue.mu.Unlock()
	if g.queue.runner == nil {
		g.queue.runner, g.queue.deferral.Launch = g.runQueue, g.queue.lockAndLaunch
	}
	if n := len(g.queue.spare); n > 0 {
		q, g.queue.spare = g.queue.spare[n-1], g.queue.spare[:n-1]
	} else {
		q = &queuedCall{group: g, task: pml.Task{Deferral: &g.queue.deferral}}
	}
	q.kind = k
	return q
}

// recycle needs the queue's lock.
func (g *Group) recycle(q *queuedCall) {
	q.forget()
	q.op, q.isTurn, q.begun = nil, false, false
	if len(g.queue.spare) < maxSpareCalls {
		g.queue.spare = append(g.queue.spare, q)
	}
}

// admitBehindQueue counts a blocking call that has found the group in use. Unless another
// blocking call is in progress, it returns when the calls before this one have ended.
func (g *Group) admitBehindQueue(ctx context.Context, k kind) (number int, err error) {
	if ctx == nil || g.state.Load()&busy != 0 {
		if g.count(0); ctx == nil {
			return 0, k.wrap(errNilContext)
		}
		return 0, k.wrap(g.inProgressError())
	}
	q := g.newQueuedCall(k)
	q.isTurn = true
	turn, started := q.task.Start(g.library, q, nil)
	if !started {
		_, err = turn.Wait(context.Background())
		return 0, k.wrap(err)
	}
	g.queue.mu.Lock()
	number, before := g.count(busy)
	if before == queued {
		g.queue.waiting.Push(&q.node, q)
	}
	g.queue.mu.Unlock()
	if before != queued {
		g.endTurn(q)
	}
	if _, err = turn.Wait(ctx); err != nil {
		turn.Cancel()
		if _, withdrawn := turn.Wait(context.Background()); withdrawn != nil {
			return 0, k.wrap(err)
		}
	}
	if before&busy != 0 {
		return 0, k.wrap(g.inProgressError())
	}
	return number, nil
}

// endTurn lets the blocking call go on whose place q has kept.
func (g *Group) endTurn(q *queuedCall) {
	q.task.Complete(nil)
	g.reuse(q)
}

// reuse is recycle for a caller that does not have the lock.
func (g *Group) reuse(q *queuedCall) {
	g.queue.mu.Lock()
	g.recycle(q)
	g.queue.mu.Unlock()
}

// Withdraw implements [pml.Worker]. The record stays in the queue, so that the calls after
// it fail as they do after any other failure.
func (q *queuedCall) Withdraw() error {
	g := q.group
	g.queue.mu.Lock()
	defer g.queue.mu.Unlock()
	if q.node.Owner == nil || q.begun {
		return nil
	}
	q.withdrawn = true
	q.forget()
	if q.isTurn {
		g.state.And(^uint64(busy))
	}
	return q.kind.wrap(q.task.Err())
}

// Claim implements [pml.Worker].
func (q *queuedCall) Claim() bool {
	queue := &q.group.queue
	queue.mu.Lock()
	defer queue.mu.Unlock()
	if !queue.ready || queue.waiting.First() != q || q.isTurn {
		return false
	}
	queue.ready = false
	if queue.waiting.Remove(&q.node); queue.waiting.Empty() {
		queue.endDeferral()
	}
	return true
}

// Run implements [pml.Worker].
func (q *queuedCall) Run() {
	if g := q.group; g.runQueued(q) {
		g.resumeQueue(q)
	}
}

// runQueue is the queue's goroutine.
func (g *Group) runQueue() {
	g.queue.mu.Lock()
	ready := g.queue.ready
	g.queue.ready, g.queue.starting = false, false
	g.queue.endDeferral()
	g.queue.mu.Unlock()
	if !ready {
		return
	}
	for q := g.dequeue(nil); q != nil; q = g.dequeue(q) {
		switch {
		case q.withdrawn && !g.unusable:
			g.unusable, g.broken = true, q.kind.wrap(q.task.Err())
		case q.withdrawn:
		case q.isTurn:
			g.endTurn(q)
			return
		default:
			if !g.runQueued(q) {
				return
			}
		}
	}
}

// dequeue takes back the call that has ended, if there is one, and returns the next. The
// caller owns the group no more if that is nil, or the turn of a blocking call.
func (g *Group) dequeue(ended *queuedCall) *queuedCall {
	g.queue.mu.Lock()
	defer g.queue.mu.Unlock()
	if ended != nil && !ended.withdrawn {
		g.recycle(ended)
	}
	q := g.queue.waiting.First()
	if q != nil {
		g.queue.waiting.Remove(&q.node)
	}
	if q == nil || q.isTurn && !q.withdrawn && g.queue.waiting.Empty() {
		g.state.And(^uint64(queued))
	}
	return q
}

// runQueued runs a call and completes its request. The program may have no frame on this goroutine
// that could recover from a panic of its operation, so that becomes the request's error. As
// the operation may also have ended the goroutine, another then takes over the queue.
func (g *Group) runQueued(q *queuedCall) (returned bool) {
	var err error
	defer func() {
		if !returned {
			err = q.kind.wrap(fmt.Errorf("%w: %v\n\n%s", errAbandoned, recover(), debug.Stack()))
		}
		g.ctx = nil
		if q.task.Complete(err); !returned {
			g.resumeQueue(nil)
		}
	}()
	if !q.begun {
		if err = g.prepare(&q.task, q.kind); err != nil {
			return true
		}
		g.open(&q.task, q.kind, q.number)
	}
	g.execute(&q.call, q.op)
	err = g.end(q.kind, nil)
	return true
}
