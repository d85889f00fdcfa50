package pml

import (
	"context"
	"runtime"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// spin polls on behalf of all waiters until a count changes or ctx ends. It reports
// whether the caller should park instead: because a woken waiter will take over, or
// because the transport is armed.
func (e *Engine) spin(ctx context.Context, count *ends) (park bool) {
	before := *count
	e.polling = true
	e.pacer.restart()
	for {
		e.flush()
		if e.poll() > 0 {
			e.pacer.restart()
		}
		if park = e.woken > 0; park || *count != before {
			break
		}
		if !e.pacer.pause(e.company > 0) && e.lockers.Load() == 0 {
			continue
		}
		patient := e.stepAside()
		if *count != before || ctx.Err() != nil {
			break
		}
		if park = !patient && e.rest(); park {
			break
		}
	}
	e.polling = false
	return park && *count == before
}

// stepAside lets other goroutines have the lock and other threads the core, and
// reports whether spinning is still worth it.
func (e *Engine) stepAside() (patient bool) {
	company := e.company > 0
	e.company = max(e.company-1, 0)
	e.mu.Unlock()
	patient = e.pacer.yield(company, e.procs.single.Load()) // only the poller uses the pacer
	if e.lockers.Load() > 0 {
		makeWay()
	}
	e.enter()
	return patient
}

// pollOnce is the progress made by a call that does not wait. A loop of such
// calls is a spin too, and must share its core likewise.
func (e *Engine) pollOnce() {
	e.flush()
	if e.poll() > 0 {
		return
	}
	if e.emptyPolls++; e.emptyPolls%64 == 0 {
		e.leave()
		makeWay()
		e.enter()
	}
}

// makeWay lets another goroutine run, whether it needs this thread or this core.
func makeWay() {
	runtime.Gosched()
	cpu.Yield()
}
