package progress

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/procs"
	"github.com/weft-hpc/weft/mtl"
)

// fakeTransport is also the driver's client.
type fakeTransport struct {
	events, arms, flushes int
	onEvent               func()
}

func (f *fakeTransport) Flush()                { f.flushes++ }
func (f *fakeTransport) Arm() mtl.Rest         { f.arms++; return mtl.Sleep }
func (f *fakeTransport) Retry() int            { return 0 }
func (f *fakeTransport) Review(time.Time) bool { return false }

func (f *fakeTransport) Poll() int {
	if f.events == 0 {
		return 0
	}
	if f.events--; f.onEvent != nil {
		f.onEvent()
	}
	return 1
}

// newDriver leaves the steps of the background goroutine to the test.
func newDriver(cfg Config) (*Driver, *fakeTransport) {
	d, f := new(Driver), new(fakeTransport)
	d.Init(f, f, cfg)
	return d, f
}

func (d *Driver) lockedStep() {
	d.Lock()
	defer d.Unlock()
	d.step()
}

func TestTheTransportIsArmedOnlyOnceTheProgramStopsCalling(t *testing.T) {
	d, f := newDriver(Config{})
	for range 5 {
		d.Enter()
		d.Leave()
		d.lockedStep()
	}
	assert.Zero(t, f.arms)
	assert.Equal(t, longTick, d.tick)
	d.lockedStep()
	assert.Equal(t, 1, f.arms)
}

func TestAStepFinishesWhatTheProgramLeft(t *testing.T) {
	d, f := newDriver(Config{})
	d.Enter()
	d.NoteHeld()
	d.Leave()
	f.events = 3
	d.lockedStep()
	assert.Equal(t, 1, f.flushes)
	assert.Zero(t, f.events)
}

func TestTicksAreFurtherApartWhereRanksShareCPUs(t *testing.T) {
	d, _ := newDriver(Config{Share: procs.Share{RanksPerCPU: 16}})
	assert.Equal(t, 16*tickEach, d.maxTick)
}

func TestTheTimerOfAnArmedDriver(t *testing.T) {
	d, _ := newDriver(Config{})
	check := func(rest mtl.Rest, now time.Duration, want activity, wantNext time.Duration, why string) {
		got, next := d.planSleep(rest, now)
		assert.Equal(t, want, got, why)
		assert.Equal(t, wantNext, next, why)
	}
	check(mtl.Sleep, idleAfter/2, armedTicking, longTick, "the program may soon call again")
	check(mtl.Sleep, idleAfter, armedDormant, 0, "it has been away for long")
	check(mtl.Nap, 0, armedTicking, shortNap, "naps start short")
	check(mtl.Nap, 8*time.Millisecond, armedTicking, time.Millisecond, "they grow with the silence")
	check(mtl.Nap, time.Minute, armedTicking, longNap, "they have a bound")
	d.eventCount++
	check(mtl.Nap, time.Minute, armedTicking, shortNap, "something has moved")
	d.RequestReview()
	check(mtl.Sleep, idleAfter, armedDormant, reviewInterval, "the client wants a review")
	d.polling = true
	check(mtl.Sleep, 0, armedDormant, reviewInterval, "a waiter is going to sleep")
}

func TestASleepingWaiterIsServedByTheBackgroundGoroutine(t *testing.T) {
	d, f := newDriver(Config{Mode: SharedProcessFastWake})
	go d.Run()
	var w Waiter
	f.onEvent = func() { d.Satisfy(&w) }
	d.Enter()
	go func() {
		for asleep := false; !asleep; time.Sleep(time.Millisecond) {
			d.Lock()
			if asleep = !d.parked.Empty(); asleep {
				f.events = 1
			}
			d.Unlock()
		}
		d.Wake()
	}()
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	require.NoError(t, d.Wait(ctx, &w, false))
	assert.Positive(t, f.arms)
	d.Stop()
	d.Leave()
	d.Join()
}
