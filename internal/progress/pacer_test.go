package progress

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/procs"
)

const (
	pollTime  = 50 * time.Nanosecond
	emptyCore = 300 * time.Nanosecond // A yield takes this long if no other thread is ready.
)

// fakeSystem has a clock that moves only when a test polls or yields.
type fakeSystem struct {
	now, yieldTakes  time.Duration
	singleP, queued  bool
	yields, goscheds int
	alone            bool // No yield runs another thread, however long it takes.
	switches         int64
}

func (s *fakeSystem) Now() time.Duration     { return s.now }
func (s *fakeSystem) ContextSwitches() int64 { return s.switches }
func (s *fakeSystem) Gosched()               { s.goscheds++ }
func (s *fakeSystem) SingleP() bool          { return s.singleP }
func (s *fakeSystem) GoroutinesQueued() bool { return s.queued }

func (s *fakeSystem) Yield() {
	s.yields++
	if s.now += s.yieldTakes; s.yieldTakes > emptyCore && !s.alone {
		s.switches++
	}
}

// poller drives a pacer as Spin does.
type poller struct {
	*fakeSystem
	pacer        pacer
	otherWaiters bool
}

func newPoller(mode Mode, share procs.Share) *poller {
	s := &fakeSystem{now: time.Second, yieldTakes: emptyCore}
	return &poller{fakeSystem: s, pacer: newPacer(s, mode, share)}
}

// wait polls in vain, at most so many times, and reports whether the pacer chose to sleep.
// The counts of yields start from zero.
func (p *poller) wait(polls int) (slept bool) {
	p.yields, p.goscheds = 0, 0
	p.pacer.restart()
	for range polls {
		p.now += pollTime
		if p.pacer.pauseAndCheckYieldDue(p.otherWaiters) && !p.pacer.yieldIfDue(p.otherWaiters) {
			return true
		}
	}
	return false
}

// spinTime returns how long the pacer lets a wait spin.
func (p *poller) spinTime(t *testing.T) time.Duration {
	began := p.now
	require.True(t, p.wait(int(time.Second/pollTime)), "it never sleeps")
	return p.now - began
}

func TestHowLongAWaitSpinsBeforeItSleeps(t *testing.T) {
	for name, c := range map[string]struct {
		mode            Mode
		share           procs.Share
		singleP, queued bool
		want            time.Duration
	}{
		"with a core and a P to itself":   {want: dedicatedSpin},
		"with the only P":                 {singleP: true, want: contendedPSpin},
		"while a goroutine waits for a P": {queued: true, want: 2 * contendedPSpin},
		"near the CPU quota":              {share: procs.Share{NearQuota: true}, want: shortSpin},
		"among ranks in one process":      {mode: SharedProcessSlowWake, want: shortSpin},
	} {
		p := newPoller(c.mode, c.share)
		p.singleP, p.queued = c.singleP, c.queued
		for range 3 {
			took := p.spinTime(t)
			assert.GreaterOrEqual(t, took, c.want, name)
			assert.Less(t, took, c.want+4*maxSpinsPerYield*pollTime, name) // The clock is read only at a yield.
		}
	}
}

func TestARankThatWakesAsQuicklyAsAGoroutineNeverSpins(t *testing.T) {
	p := newPoller(SharedProcessFastWake, procs.Share{})
	for range 3 {
		require.True(t, p.wait(1))
		require.Zero(t, p.yields+p.goscheds)
	}
}

func TestARankWithItsOwnCoreSeldomYields(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{})
	p.wait(4 * maxSpinsPerYield)
	p.wait(maxSpinsPerYield - 1)
	assert.Zero(t, p.yields)
	p.wait(10 * maxSpinsPerYield)
	assert.Equal(t, 10, p.yields)
}

func TestYieldsThatAreSlowByThemselvesAreNotTakenForASharedCore(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{})
	p.yieldTakes, p.alone, p.switches = 3*time.Microsecond, true, 7
	assert.GreaterOrEqual(t, p.spinTime(t), dedicatedSpin)
	p.wait(maxSpinsPerYield - 1)
	assert.Zero(t, p.yields)
}

func TestARankThatSharesItsCoreYieldsAfterEveryPollUntilItIsAloneAgain(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{})
	p.yieldTakes = 3 * time.Microsecond
	p.wait(maxSpinsPerYield)
	p.wait(20)
	assert.Equal(t, 20, p.yields)

	p.pacer.noteEvent()
	assert.False(t, p.pacer.pauseAndCheckYieldDue(false), "a poll that found something is followed by another")

	p.yieldTakes = emptyCore
	p.wait(4 * maxSpinsPerYield)
	p.wait(20)
	assert.Zero(t, p.yields)
}

func TestAmongManyRanksSlowYieldsNeitherStopTheYieldsNorEndTheSpin(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{RanksPerCPU: 80})
	p.yieldTakes = 2 * time.Millisecond
	p.wait(tightSpins)
	for range 10 {
		require.False(t, p.wait(5))
		require.Equal(t, 5, p.yields)
	}
}

func TestOnASharedCoreAWaitSleepsAfterABoundedNumberOfTurns(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{RanksPerCPU: 4})
	p.yieldTakes = 5 * time.Microsecond
	p.spinTime(t)
	assert.Equal(t, sharedCoreYields, p.yields)
}

func TestBesideAThreadThatComputesARankSleepsInsteadOfYielding(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{RanksPerCPU: 1})
	p.yieldTakes = 4 * time.Millisecond
	p.spinTime(t)
	assert.Equal(t, 3, p.yields)
	assert.Less(t, p.spinTime(t), 2*noYieldSpin)
	assert.Zero(t, p.yields)

	// Each later trial costs one slow yield, and the trials grow rare.
	began, trials := p.now, 0
	for p.now-began < 4*maxBackoff {
		p.spinTime(t)
		trials += p.yields
	}
	assert.Less(t, trials, 15)

	p.yieldTakes = emptyCore
	p.now += maxBackoff
	assert.GreaterOrEqual(t, p.spinTime(t), dedicatedSpin, "the other thread has gone")
}

func TestAFewSlowYieldsAmongManyChangeNothing(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{RanksPerCPU: 4})
	p.yieldTakes = 5 * time.Microsecond
	p.wait(tightSpins)
	for range 20 {
		for _, c := range []struct {
			takes time.Duration
			polls int
		}{{4 * time.Millisecond, 2}, {5 * time.Microsecond, 20}} {
			p.yieldTakes = c.takes
			require.False(t, p.wait(c.polls))
			require.Equal(t, c.polls, p.yields)
		}
	}
}

// goschedsIn counts the calls of Gosched in many short waits that take some time in all.
func (p *poller) goschedsIn(total time.Duration) (n int) {
	for began := p.now; p.now-began < total; n += p.goscheds {
		p.wait(10)
	}
	return n
}

func TestGoschedIsPacedAcrossWaits(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{})
	assert.InDelta(t, 10, p.goschedsIn(10*goschedInterval), 1, "with a second P, by the clock")

	p = newPoller(OwnProcess, procs.Share{})
	p.singleP = true
	assert.InDelta(t, 10, p.goschedsIn(10*spinsPerGosched*pollTime), 1, "with one P, by the count of polls")
}

func TestOtherWaitersGetTheThreadEarlyInEachWait(t *testing.T) {
	p := newPoller(OwnProcess, procs.Share{})
	p.wait(4 * maxSpinsPerYield)
	p.otherWaiters = true
	for range 3 {
		p.wait(tightSpins)
		assert.Equal(t, 1, p.goscheds)
		assert.Zero(t, p.yields)
	}
}
