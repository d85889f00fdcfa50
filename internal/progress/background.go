package progress

import (
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// While the program keeps calling in, the transport is not armed, so that peers pay for no
// wake-ups. The background goroutine then checks on a timer whether the calls have stopped.
const (
	shortTick = time.Millisecond     // This is the first interval after an idle time.
	longTick  = 8 * time.Millisecond // The interval doubles up to this.
	tickEach  = 2 * time.Millisecond // The longest interval is at least this, times the ranks for each CPU, as every tick delays them all.

	// idleAfter is for how long the timer goes on ticking once the transport is armed. To
	// start it again wakes a thread, which would cost the program's next call 10 µs or more.
	idleAfter = 200 * time.Millisecond

	reviewInterval = 250 * time.Millisecond
	// These bound the time between polls of an armed transport that cannot wake the driver, and answers [mtl.Nap].
	shortNap = 50 * time.Microsecond
	longNap  = 10 * time.Millisecond
	pieceGap = 50 * time.Microsecond // This is how long the next piece of a long message is worth waiting for.
)

// activity is what has happened since the background goroutine's last step.
type activity uint8

const (
	programActive activity = iota // The program has called in.
	programQuiet                  // It has not.
	armedTicking                  // It has not, and the transport is armed.
	armedDormant                  // The same, and the timer is slow or stopped. [Config.Manual] uses this with nothing armed.
)

func (d *Driver) isArmed() bool { return d.activity >= armedTicking }

// background is the state of the goroutine that moves messages while the program does something else.
type background struct {
	activity activity
	wake     chan struct{}
	returned chan struct{}
	timer    *time.Timer
	tick     time.Duration
	maxTick  time.Duration

	ticksLockHeld uint          // ticks that found the lock taken
	eventsSeen    uint64        // the driver's count at the last step
	lastCall      time.Duration // when a step last found that the program had called
	napEvents     uint64        // the driver's count at the last nap
	napSince      time.Duration // when that count last changed

	reviewedAt  time.Time
	reviewAgain bool
}

func (d *Driver) initBackground() {
	d.wake, d.returned = make(chan struct{}, 1), make(chan struct{})
	d.timer, d.tick = time.NewTimer(shortTick), shortTick
	d.maxTick = min(max(longTick, time.Duration(d.cfg.Share.RanksPerCPU)*tickEach), reviewInterval)
}

// Wake asks the background goroutine for a poll. It needs no lock, and never blocks.
func (d *Driver) Wake() {
	select {
	case d.wake <- struct{}{}:
	default:
	}
}

// RequestReview asks for calls of [Client.Review] until one reports that it needs no more.
func (d *Driver) RequestReview() { d.reviewAgain = true }

// noteCall records a call of the program. It will poll, or leave work for the timer to find.
func (d *Driver) noteCall() {
	was := d.activity
	d.activity = programActive
	if was == armedDormant {
		d.tick = shortTick
		d.timer.Reset(d.tick)
	}
	if was >= armedTicking && !d.cfg.Manual {
		d.Poll() // This disarms the transport, so that the answers to this call wake no thread.
	}
}

// Run is the background goroutine. It returns after [Driver.Stop].
func (d *Driver) Run() {
	defer close(d.returned)
	defer d.timer.Stop()
	for stopped := false; !stopped; {
		select {
		case <-d.wake:
			d.Lock()
		case due := <-d.timer.C:
			d.cfg.Procs.NoteTimer(due)
			if !d.lockForTick() {
				continue
			}
		}
		if d.cfg.Manual && d.parked.Empty() {
			d.activity = armedDormant // The next call starts the timer again.
		} else if !d.stopped {
			d.step()
		}
		stopped = d.stopped
		d.Unlock()
	}
}

// Join waits until Run has returned. The caller must not hold the lock.
func (d *Driver) Join() { <-d.returned }

// lockForTick takes the lock, unless the program is at work under it. To wait for the lock
// then would only slow the program down, so that is done only when a review is due.
func (d *Driver) lockForTick() bool {
	if d.lock.tryLock() {
		return true
	}
	if d.ticksLockHeld++; d.ticksLockHeld%uint(reviewInterval/d.maxTick) != 0 {
		d.timer.Reset(d.maxTick)
		return false
	}
	d.Lock()
	return true
}

// step does what the program's own calls have left undone, and sets the timer.
func (d *Driver) step() {
	programCalled := d.activity == programActive
	d.activity = programQuiet
	if programCalled {
		d.lastCall = cpu.Now()
	}
	d.review()
	programPolls := programCalled && d.eventCount != d.eventsSeen && d.needPoller == 0
	moved := !d.hasPoller() && !programPolls && d.drain()
	d.eventsSeen = d.eventCount
	switch {
	case d.stopped || d.isArmed(): // That happened while drain had released the lock.
	case d.hasPoller() || d.needPoller == 0 && (programCalled || d.activity == programActive):
		d.nextTick()
	case moved && !d.parked.Empty():
		d.nextTick()
		d.handOver() // More may follow, and a waiter will spin for it.
	case !d.arm():
		d.Wake()
	}
}

func (d *Driver) nextTick() {
	d.tick = min(2*d.tick, d.maxTick)
	d.timer.Reset(d.tick)
}

func (d *Driver) review() {
	if now := time.Now(); now.Sub(d.reviewedAt) >= reviewInterval/2 {
		d.reviewedAt = now
		d.Recheck()
		d.reviewAgain = d.client.Review(now)
	}
}

// drain polls until nothing moves or a waiter takes over. In the midst of a long message
// it goes on a little longer, as to sleep between pieces would cost a preemption for each.
func (d *Driver) drain() (moved bool) {
	var until time.Duration
	for !d.hasPoller() && !d.isArmed() {
		pieces := d.pieces
		d.Flush()
		if d.Poll() > 0 {
			moved = true
		} else if cpu.Now() > until {
			break
		}
		if d.pieces != pieces {
			until = cpu.Now() + pieceGap
		}
		if d.lock.contended() {
			d.Unlock()
			yieldThreadAndCore()
			d.Lock()
		}
	}
	return moved
}
