// Package procs knows how much CPU a rank has, and sets GOMAXPROCS to suit it. It never
// overrides a value that the user has chosen.
package procs

import (
	"os"
	"runtime"
	"runtime/metrics"
	"sync/atomic"
	"time"
)

const (
	// narrowAfter is how many goroutines must have queued behind a poller before a rank goes down to one P.
	narrowAfter = 32
	// starvedTimer is a delay with which a timer fires only if some goroutine keeps the one P.
	starvedTimer = 5 * time.Millisecond
)

// Policy sets GOMAXPROCS for a rank that is bound to one CPU. A nil Policy changes nothing.
//
// With one P, a message for a rank that computes waits for Go's preemption, for up to 20 ms.
// So the rank starts with two, and the kernel does the preempting. But with two threads on
// one CPU it costs three times as much to pass the polling from one goroutine to another.
// So a rank with many goroutines that communicate narrows to one P. It widens again, for
// good, the first time that one of them keeps the P.
type Policy struct {
	untilNarrow int // queued waiters to go; zero if the rank will never narrow
	single      atomic.Bool
	narrowed    atomic.Bool
}

// NewPolicy takes charge of GOMAXPROCS in a process that may run on so many CPUs.
func NewPolicy(cpus int) *Policy {
	p := new(Policy)
	if cpus == 1 && runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2)
		p.untilNarrow = narrowAfter
	}
	p.single.Store(runtime.GOMAXPROCS(0) == 1)
	return p
}

// SingleP reports whether GOMAXPROCS is known to be 1.
func (p *Policy) SingleP() bool { return p != nil && p.single.Load() }

// NoteQueuedWaiter records a waiter that found another one polling. Calls must not overlap.
func (p *Policy) NoteQueuedWaiter() {
	if p == nil || p.untilNarrow == 0 {
		return
	}
	if p.untilNarrow--; p.untilNarrow == 0 && runtime.GOMAXPROCS(0) == 2 {
		runtime.GOMAXPROCS(1)
		p.single.Store(true)
		p.narrowed.Store(true)
	}
}

// NoteTimer records that a goroutine has run for a timer that was due at some time.
func (p *Policy) NoteTimer(due time.Time) {
	if p != nil && p.narrowed.Load() && time.Since(due) > starvedTimer {
		p.narrowed.Store(false)
		p.single.Store(false)
		runtime.GOMAXPROCS(2)
	}
}

// RunQueue looks at Go's queues of goroutines. The zero RunQueue is ready, for one goroutine at a time.
type RunQueue struct{ sample [1]metrics.Sample }

// Occupied reports whether some goroutine is ready to run and has no P. Unlike a Gosched,
// the question wakes no thread.
func (q *RunQueue) Occupied() bool {
	q.sample[0].Name = "/sched/goroutines/runnable:goroutines"
	metrics.Read(q.sample[:])
	return q.sample[0].Value.Uint64() > 0
}
