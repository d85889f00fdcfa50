package coll

import (
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/pml"
)

// The queue's goroutine costs from 5 to 50 microseconds, in which its thread is woken and put to sleep
// again. That pays only if the program then computes for much longer. So the goroutine of a short
// call is deferred, in the hope that a wait comes soon and runs the call itself.

const (
	// maxDeferredBytes is the most that the buffers of a short call hold together.
	maxDeferredBytes = 128 << 10

	// A call may lie deferred for this long. On shared memory it has no latency to hide, and only
	// keeps the ranks waiting that come to their wait earlier.
	patienceWithMessages = 10 * time.Microsecond
	patienceWithArea     = 4 * time.Millisecond

	// After one has lain longer, so many calls get their goroutine at once. The number grows if that repeats.
	minPromptCalls, maxPromptCalls = 4, 4096
)

// launcher decides when the queue's goroutine starts. It is guarded by the queue's lock.
type launcher struct {
	deferral pml.Deferral
	runner   func() // is [Group.runQueue]. A go statement on a method would allocate.
	starting bool   // A goroutine has been started, and has yet to look at the queue.

	due         time.Duration // when the calls that are deferred will have lain too long, or zero
	promptCalls int           // how many more get their goroutine at once
	backoff     int
}

// setReady lets the first call run. If it reports true, the caller must pass the deferral to
// pml once it has released the lock.
func (g *Group) setReady(mayDefer bool) (deferred bool) {
	q := &g.queue
	q.ready = true
	switch first := q.waiting.First(); {
	case !mayDefer || first.isTurn || first.withdrawn:
	case first.begun: // Its messages move without it.
		return true
	case q.promptCalls > 0:
		q.promptCalls--
	case first.isShort():
		if q.due == 0 {
			q.due = cpu.Now() + g.patience()
		}
		return true
	}
	q.launch()
	return false
}

func (g *Group) patience() time.Duration {
	if g.area != nil && g.members.size == g.size {
		return patienceWithArea
	}
	return patienceWithMessages
}

func (c *call) isShort() bool {
	size := len(c.dst) + len(c.src) + c.buf.Size()
	for _, b := range c.buffers {
		size += b.Size()
	}
	return size <= maxDeferredBytes
}

// launch starts the goroutine, if the first call is ready and has none.
func (q *queue) launch() {
	if q.ready && !q.starting {
		q.endDeferral()
		q.starting = true
		go q.runner()
	}
}

func (q *queue) lockAndLaunch() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.launch()
}

// endDeferral learns from how long calls have lain deferred, if any have.
func (l *launcher) endDeferral() {
	switch {
	case l.due == 0:
	case cpu.Now() > l.due:
		l.backoff = min(max(4*l.backoff, minPromptCalls), maxPromptCalls)
		l.promptCalls = l.backoff
	default:
		l.backoff /= 2
	}
	l.due = 0
}
