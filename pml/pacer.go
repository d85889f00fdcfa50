package pml

import (
	"runtime"
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// Waiting is how a waiter spends the time before it sleeps.
type Waiting uint8

// Where ranks share a process, a waiter that kept its thread would keep the sender from running.
const (
	Spin       Waiting = iota // the rank has its process to itself
	SpinShared                // it shares one, but wakes slowly
	Park                      // it shares one, and wakes as fast as a goroutine
)

const (
	// A wake-up costs up to 100 µs. With less patience than several of them, ranks that
	// wait for each other's wake-ups all fall asleep again, and stay ten times slower.
	patience       = time.Millisecond
	sharedPatience = 100 * time.Microsecond
	timidPatience  = 10 * time.Microsecond

	tightSpins      = 32 // with no pause, which would add a tenth to a short message's latency
	spinsPerYield   = 80
	spinsPerGosched = 2048
	spinsPerClock   = 512

	// With a second P other goroutines have somewhere to run, and a Gosched only wakes
	// an idle thread. But from a goroutine that has run for 10 ms the runtime takes the P
	// in its next cgo call, and then interrupts it fifty times to see how that went.
	goschedInterval = 7 * time.Millisecond

	sharedYield   = 1500 * time.Nanosecond // a yield this long ran another thread
	ruinousYield  = time.Millisecond       // and this long, one that computes
	ruinousStreak = 3
	shortSpell    = time.Millisecond // of not yielding; it grows while that stays needed
	longSpell     = 256 * time.Millisecond
)

// pacer decides how a poller spends its idle time. Among other ranks on a shared
// core it must yield at once, or each message costs a time slice. Beside a process
// that computes it must not, as that process keeps the core for milliseconds;
// sleeping is then better, since the kernel favours a sleeper that wakes. The only
// way to tell which holds is to time the yields.
type pacer struct {
	waiting      Waiting
	crowded      bool
	spins        int           // since the last yield
	untilGosched int           // counted across waits, so that timers fire beside a busy rank
	goschedAt    time.Duration // and not before this
	quietSince   time.Duration // zero if there was an event since the last yield
	ruinous      int
	lastRuin     time.Duration
	timidUntil   time.Duration
	spell        time.Duration
}

var epoch = time.Now()

func (p *pacer) restart() { p.spins, p.quietSince = 0, 0 }

// pause is one idle turn, and reports whether it is time to yield. In company the
// first time comes early.
func (p *pacer) pause(company bool) bool {
	if p.spins++; p.spins > tightSpins && !p.crowded {
		cpu.Pause()
	}
	p.untilGosched--
	return p.untilGosched <= 0 && p.goschedDue() || p.spins >= spinsPerYield || p.crowded || company && p.spins == tightSpins-1
}

func (p *pacer) goschedDue() bool {
	if time.Since(epoch) < p.goschedAt {
		p.untilGosched = spinsPerClock
	}
	return p.untilGosched <= 0
}

// yield reports whether to spin on. In the company of other goroutines, one that has
// not had its turn may be what the peer is waiting for.
func (p *pacer) yield(company, singleP bool) bool {
	if p.waiting == Park {
		return false // with untilGosched run out, so that every pause comes here
	}
	if p.untilGosched <= 0 || company && p.quietSince == 0 {
		p.planGosched(singleP)
		runtime.Gosched()
	}
	if company && p.spins < tightSpins && !p.crowded && p.waiting == Spin {
		return true // too soon to trouble the kernel
	}
	now := time.Since(epoch)
	if p.spins = tightSpins; p.quietSince == 0 {
		p.quietSince = now
	}
	if now < p.timidUntil {
		return now-p.quietSince < timidPatience
	}
	cpu.Yield()
	after := time.Since(epoch)
	p.learn(after-now, after)
	if p.waiting == SpinShared {
		return after-p.quietSince < sharedPatience
	}
	return after-p.quietSince < patience
}

func (p *pacer) planGosched(singleP bool) {
	switch {
	case p.waiting == SpinShared:
		p.untilGosched = 8
	case singleP:
		p.untilGosched, p.goschedAt = spinsPerGosched, 0
	default:
		p.untilGosched, p.goschedAt = spinsPerClock, time.Since(epoch)+goschedInterval
	}
}

func (p *pacer) learn(took, now time.Duration) {
	p.crowded = took > sharedYield
	if took < ruinousYield {
		return
	}
	if now-took-max(p.lastRuin, p.timidUntil) > 10*ruinousYield {
		p.ruinous, p.spell = 0, 0
	}
	p.lastRuin = now
	if p.ruinous++; p.ruinous >= ruinousStreak {
		p.spell = min(max(2*p.spell, shortSpell), longSpell)
		p.crowded, p.timidUntil = false, now+p.spell
	}
}
