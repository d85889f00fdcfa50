package pml

import (
	"os"
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// narrowAfter is how many goroutines must have queued behind a poller.
	narrowAfter = 32
	// starved is how late a timer fires only if a goroutine keeps the one P.
	starved = 5 * time.Millisecond
)

// procs sets GOMAXPROCS for a rank that is bound to one CPU, unless the user has.
//
// With one P, a message for a rank that computes waits for Go's preemption, up to
// 20 ms; so the rank starts with two, and the kernel does the preempting. But two
// threads on one CPU make passing the poller's job between goroutines three times
// dearer. So a rank with many goroutines that communicate narrows to one, and widens
// again, for good, the first time that one of them keeps the P.
type procs struct {
	untilNarrow int // queued waiters; zero if it never will
	single      atomic.Bool
	narrowed    atomic.Bool
}

func (p *procs) init(waiting Waiting, cpus int) {
	if waiting == Spin && cpus == 1 && runtime.GOMAXPROCS(0) == 1 && os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(2)
		p.untilNarrow = narrowAfter
	}
	p.single.Store(runtime.GOMAXPROCS(0) == 1)
}

// queued notes a waiter that found another polling.
func (p *procs) queued() {
	if p.untilNarrow == 0 {
		return
	}
	if p.untilNarrow--; p.untilNarrow == 0 && runtime.GOMAXPROCS(0) == 2 {
		runtime.GOMAXPROCS(1)
		p.single.Store(true)
		p.narrowed.Store(true)
	}
}

// woke notes that the background goroutine has run for a timer. It needs no lock.
func (p *procs) woke(due time.Time) {
	if p.narrowed.Load() && time.Since(due) > starved {
		p.narrowed.Store(false)
		p.single.Store(false)
		runtime.GOMAXPROCS(2)
	}
}
