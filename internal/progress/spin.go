package progress

import (
	"context"
	"runtime"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// Spin polls on behalf of all waiters until count changes or ctx ends, and releases the
// lock from time to time. It reports whether the caller should park instead: because
// another waiter polls or is about to, or because the wait is long and the transport is armed.
//
// While satisfied waiters have yet to run, the polling is left to the last of them, which
// then finds a batch of messages.
func (d *Driver) Spin(ctx context.Context, count *Count) (park bool) {
	if d.anotherPolls() {
		return true
	}
	before := *count
	d.polling = true
	d.pacer.restart()
	for {
		d.Flush()
		moved := d.Poll() > 0
		if park = d.wokenSatisfied > 0; park || *count != before {
			break
		}
		if moved {
			d.pacer.noteEvent()
		}
		if !d.pacer.pauseAndCheckYieldDue(d.yieldsWithOtherWaiters > 0) && !d.lock.contended() {
			continue
		}
		spinOn := d.stepAside()
		if *count != before || ctx.Err() != nil {
			break
		}
		if park = !spinOn && d.arm(); park {
			break
		}
	}
	d.polling = false
	return park && *count == before
}

// SetMode leaves a mode of a shared process, in which no waiter spins for long. It may release the lock.
func (d *Driver) SetMode(mode Mode) {
	for d.polling && d.pacer.mode != mode { // The poller uses the pacer without the lock.
		d.Unlock()
		yieldThreadAndCore()
		d.Lock()
	}
	if d.pacer.mode != mode {
		d.pacer = newPacer(d.pacer.system, mode, d.cfg.Share)
	}
}

// stepAside lets other goroutines have the lock and other threads the core, and reports
// whether spinning is still worth its cost.
func (d *Driver) stepAside() (spinOn bool) {
	otherWaiters := d.yieldsWithOtherWaiters > 0
	d.yieldsWithOtherWaiters = max(d.yieldsWithOtherWaiters-1, 0)
	d.Unlock()
	spinOn = d.pacer.yieldIfDue(otherWaiters) // Only the poller uses the pacer, so this needs no lock.
	if d.lock.contended() {
		yieldThreadAndCore()
	}
	d.Enter()
	return spinOn
}

// yieldThreadAndCore lets another goroutine run, whether it needs this thread or this core.
func yieldThreadAndCore() {
	runtime.Gosched()
	cpu.Yield()
}
