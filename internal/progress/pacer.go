package progress

import (
	"time"

	"github.com/weft-hpc/weft/internal/job/procs"
	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// These say how long a poller spins, with nothing arriving, before it sleeps. A sleeper
// takes 30 to 100 µs to wake, and a spinner less than one.
const (
	// dedicatedSpin is for a core and a P that nothing else wants. Ranks that compute
	// between messages often wait some milliseconds for each other.
	dedicatedSpin = 25 * time.Millisecond
	// contendedPSpin is for a P that other goroutines want. It is longer than several wake-ups:
	// with less, ranks that wait for each other's wake-ups all fall asleep again.
	contendedPSpin = time.Millisecond
	// shortSpin is for ranks that share a process, or a CPU quota that spinning would use up.
	shortSpin = 100 * time.Microsecond
	// noYieldSpin is for a core that is shared with a thread that computes.
	noYieldSpin = 10 * time.Microsecond
	// sharedCoreYields bounds the spin among other ranks on one core. Most of the time
	// that passes there is theirs, so the bound counts this rank's turns.
	sharedCoreYields = 256
)

// These count polls that found nothing. One takes some tens of nanoseconds on shared memory.
const (
	tightSpins       = 32   // come first and have no PAUSE, which would add a tenth to the latency
	maxSpinsPerYield = 2048 // on a core where yields find no other thread
	spinsPerGosched  = 2048 // with a single P
	spinsPerClock    = 512  // between looks at the clock, to see whether a Gosched is due
	spinsInProcess   = 8    // between calls of Gosched, where ranks share a process
)

// goschedInterval is the time between calls of Gosched when there is a second P. Other
// goroutines then have somewhere to run, and a Gosched only wakes an idle thread. But once a
// goroutine has run for 10 ms, the runtime takes its P away in its next cgo call, and its
// monitor thread then wakes fifty times in quick succession.
const goschedInterval = 7 * time.Millisecond

// These judge a yield by the time that it took.
const (
	// minSwitchTime is the shortest yield that may have run another thread.
	minSwitchTime = 1500 * time.Nanosecond
	// After a yield that ran another thread, untimedYields more are assumed to, and are not timed.
	untimedYields = 15
	// A yield is slow, and is taken to have run a thread that computes, if it took minSlowYield
	// and also slowYieldPerRank for each rank that shares the CPU.
	minSlowYield     = time.Millisecond
	slowYieldPerRank = 250 * time.Microsecond
	// Each slow yield adds slowYieldWeight to a score, and every timed yield takes one from it.
	// When the score reaches slowScoreLimit, the yields stop.
	slowYieldWeight = 8
	slowScoreLimit  = 20
	// They stop for minBackoff at first. That doubles, up to maxBackoff, while they stay slow.
	minBackoff = time.Millisecond
	maxBackoff = 256 * time.Millisecond
)

// pacer decides how a poller spends the time in which nothing arrives.
//
// Among other ranks on a shared core it must yield at once, or each message costs a time
// slice. Beside a thread that computes it must not yield, as that thread then keeps the core
// for milliseconds; sleeping is better there, since the kernel favors a sleeper that wakes.
// On a core of its own it should seldom yield, as a message may arrive during the system
// call. The pacer times its yields to tell which of the three holds.
type pacer struct {
	system             system
	mode               Mode
	maxSpin            time.Duration
	slowYieldThreshold time.Duration
	allowance          time.Duration // In a wait for a flag, this is the time that the ranks on this core are known to need.

	// These describe the current run of empty polls.
	spins      int           // empty polls
	yieldAt    int           // the value of spins at which the next yield is due
	switches   int           // yields that ran another thread
	quietSince time.Duration // the time of the first yield, or zero before it

	// These last from one wait to the next.
	spinsPerYield   int
	untilGosched    int           // empty polls; they add up across waits, so that timers fire beside a busy rank
	goschedAt       time.Duration // no Gosched is due before this
	queueCheckAt    time.Duration // when to look again for goroutines that have no P
	sawQueue        bool          // The last look found some.
	untimedYields   int
	contextSwitches int64 // the kernel's count at the last check
	slowScore       int
	noYieldUntil    time.Duration
	backoff         time.Duration
}

func newPacer(s system, mode Mode, share procs.Share) pacer {
	p := pacer{system: s, mode: mode, maxSpin: dedicatedSpin, spinsPerYield: tightSpins}
	p.slowYieldThreshold = max(minSlowYield, time.Duration(share.RanksPerCPU)*slowYieldPerRank)
	if mode != OwnProcess || share.NearQuota {
		p.maxSpin = shortSpin
	}
	return p
}

// ownsCore reports whether the recent yields have found no other thread that wants the core.
func (p *pacer) ownsCore() bool { return p.spinsPerYield > tightSpins }

// restart begins a new run of empty polls.
func (p *pacer) restart() { p.spins, p.yieldAt, p.switches, p.quietSince = 0, p.spinsPerYield, 0, 0 }

// noteEvent follows a poll that found something. More may be waiting, so the count of empty polls
// starts at -1, and the pause that comes next brings it to zero without a yield.
func (p *pacer) noteEvent() {
	p.restart()
	p.spins--
}

// pauseAndCheckYieldDue follows each poll, and reports whether it is time to yield. If other goroutines
// are waiting too, the first yield comes sooner.
func (p *pacer) pauseAndCheckYieldDue(otherWaiters bool) bool {
	if p.spins++; p.spins > tightSpins {
		cpu.Pause()
	}
	p.untilGosched--
	return p.spins >= p.yieldAt || p.untilGosched <= 0 && p.goschedDue() || otherWaiters && p.spins == tightSpins
}

func (p *pacer) goschedDue() bool {
	if p.system.Now() < p.goschedAt {
		p.untilGosched = spinsPerClock
	}
	return p.untilGosched <= 0
}

// yieldIfDue lets others run, and reports whether to go on spinning afterwards. If other
// goroutines are waiting too, one that has not had its turn may be about to send what the
// peer is waiting for, so the first yield of a run is always to Go's scheduler.
func (p *pacer) yieldIfDue(otherWaiters bool) (spinOn bool) {
	if p.mode == SharedProcessFastWake {
		return false // untilGosched is never refilled, so the first pause of each wait comes here.
	}
	if p.untilGosched <= 0 || otherWaiters && p.quietSince == 0 && p.switches == 0 {
		p.gosched()
	}
	if p.untimedYields > 0 && p.spins >= p.yieldAt {
		return p.yieldUntimed()
	}
	now := p.system.Now()
	if p.quietSince == 0 {
		p.quietSince, p.sawQueue = now, false
	}
	if now < p.noYieldUntil {
		p.yieldAt = p.spins + tightSpins
		return now-p.quietSince < noYieldSpin
	}
	if p.spins >= p.yieldAt {
		now = p.yieldCore(now)
	}
	return p.worthSpinning(now)
}

func (p *pacer) gosched() {
	switch {
	case p.mode == SharedProcessSlowWake:
		p.untilGosched = spinsInProcess
	case p.system.SingleP():
		p.untilGosched, p.goschedAt = spinsPerGosched, 0
	default:
		p.untilGosched, p.goschedAt = spinsPerClock, p.system.Now()+goschedInterval
	}
	p.system.Gosched()
}

// yieldCore offers the core to other threads, learns from how long that takes, and returns the time.
func (p *pacer) yieldCore(before time.Duration) (now time.Duration) {
	p.system.Yield()
	now = p.system.Now()
	p.slowScore = max(p.slowScore-1, 0)
	if took := now - before; !p.ranAnotherThread(took) {
		p.spinsPerYield = min(2*p.spinsPerYield, maxSpinsPerYield)
	} else {
		p.spinsPerYield = 1
		p.switches++
		if took >= p.slowYieldThreshold+p.allowance {
			p.noteSlowYield(now)
		} else if p.slowScore == 0 && took < p.slowYieldThreshold {
			p.untimedYields = untimedYields
		}
	}
	p.yieldAt = p.spins + p.spinsPerYield
	return now
}

// yieldUntimed is a yield on a core that has just been found to be shared with other ranks.
// After a context switch the clock's pages are cold, and to read it would add 5% to a turn.
func (p *pacer) yieldUntimed() (spinOn bool) {
	p.system.Yield()
	p.untimedYields--
	p.switches++
	p.yieldAt = p.spins + 1
	return p.switches < sharedCoreYields
}

// ranAnotherThread judges a yield. On some machines even one that runs no other thread is
// slow, so the kernel's count of context switches has to bear the clock out.
func (p *pacer) ranAnotherThread(took time.Duration) bool {
	if took <= minSwitchTime {
		return false
	}
	before := p.contextSwitches
	p.contextSwitches = p.system.ContextSwitches()
	return p.contextSwitches != before
}

// noteSlowYield stops the yields for a while if many of the recent ones were slow. A few slow
// ones among many come from ranks that had work to do, or from the hypervisor.
func (p *pacer) noteSlowYield(now time.Duration) {
	if p.slowScore < slowYieldWeight {
		p.backoff = 0
	}
	if p.slowScore = min(p.slowScore+slowYieldWeight, slowScoreLimit); p.slowScore == slowScoreLimit {
		p.backoff = min(max(2*p.backoff, minBackoff), maxBackoff)
		p.noYieldUntil, p.spinsPerYield = now+p.backoff, tightSpins
	}
}

func (p *pacer) worthSpinning(now time.Duration) bool {
	quiet := now - p.quietSince
	switch {
	case quiet >= p.maxSpin || p.switches >= sharedCoreYields:
		return false
	case quiet < contendedPSpin+p.allowance || now < p.queueCheckAt:
		return true
	case p.system.SingleP():
		return false // While the one P spins, Go seldom polls the sockets of other goroutines.
	}
	p.queueCheckAt = now + contendedPSpin
	sawQueue := p.sawQueue // A goroutine that has just been woken is queued for a moment, so one look proves nothing.
	p.sawQueue = p.system.GoroutinesQueued()
	return !sawQueue || !p.sawQueue
}
