package progress

import (
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// arm leaves the transport to wake the background goroutine. It reports false if there is
// work to do instead.
func (d *Driver) arm() bool {
	d.Flush()
	if d.Poll() > 0 {
		return false
	}
	rest := d.transport.Arm()
	if rest == mtl.Busy {
		return false
	}
	d.lock.forceSlowUnlock()
	var next time.Duration
	if d.activity, next = d.planSleep(rest, cpu.Now()); next > 0 {
		d.timer.Reset(next)
	} else {
		d.timer.Stop()
	}
	return true
}

// planSleep returns the state of an armed driver, and the time to its next tick or zero for none.
func (d *Driver) planSleep(rest mtl.Rest, now time.Duration) (activity, time.Duration) {
	switch {
	case rest == mtl.Nap:
		return armedTicking, d.napLength(now)
	case d.polling || !d.parked.Empty():
		return armedDormant, reviewInterval
	case now-d.lastCall < idleAfter:
		return armedTicking, d.maxTick
	case d.reviewAgain:
		return armedDormant, reviewInterval
	}
	return armedDormant, 0
}

// napLength grows with the silence, so that a long wait costs little and a short one is not
// made much longer.
func (d *Driver) napLength(now time.Duration) time.Duration {
	if d.eventCount != d.napEvents {
		d.napEvents, d.napSince = d.eventCount, now
	}
	return min(max((now-d.napSince)/8, shortNap), longNap)
}
