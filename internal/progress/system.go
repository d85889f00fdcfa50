package progress

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/job/procs"
	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// system is the clock and the two schedulers, the kernel's and Go's, as a pacer sees them.
type system interface {
	// Now returns the time since the process started.
	Now() time.Duration
	// Yield offers the core to another thread.
	Yield()
	// ContextSwitches returns how often this thread has lost its core while it could have run on.
	ContextSwitches() int64
	// Gosched offers the thread to another goroutine.
	Gosched()
	// SingleP reports whether only one goroutine at a time can run.
	SingleP() bool
	// GoroutinesQueued reports whether some goroutine is ready to run and has no P.
	GoroutinesQueued() bool
}

// machine is the real system.
type machine struct {
	procs *procs.Policy
	queue procs.RunQueue
}

func (*machine) Now() time.Duration       { return cpu.Now() }
func (*machine) Yield()                   { cpu.Yield() }
func (*machine) ContextSwitches() int64   { return cpu.ContextSwitches() }
func (*machine) Gosched()                 { runtime.Gosched() }
func (m *machine) SingleP() bool          { return m.procs.SingleP() }
func (m *machine) GoroutinesQueued() bool { return m.queue.Occupied() }
