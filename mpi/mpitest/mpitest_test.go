package mpitest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/weft-hpc/weft/mpi"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type body = func(context.Context, *mpi.Comm) error

// hasty would call a standstill of 50 ms a deadlock.
var hasty = limits{tick: 10 * time.Millisecond, blocked: 5, uncertain: 1 << 30, toEnd: time.Minute}

const longerThanHasty = 400 * time.Millisecond

func await(ctx context.Context, world *mpi.Comm, src, tag int) error {
	_, err := world.Recv(ctx, mpi.Buffer{}, src, tag)
	return err
}

// recorder stands in for a test that is meant to fail.
type recorder struct {
	testing.TB
	failure string
}

func (r *recorder) Fatalf(format string, args ...any) { r.failure = fmt.Sprintf(format, args...) }

func TestEveryRankRunsInMemoryWhateverTheEnvironmentSays(t *testing.T) {
	t.Setenv("WEFT_TRANSPORT", "fabric:none-such")
	for want, opts := range map[string][]mpi.Option{"memory": nil, "shm": {mpi.WithTransport("shm")}} {
		sums := make([]int, 3)
		Run(t, 3, func(ctx context.Context, world *mpi.Comm) (err error) {
			sums[world.Rank()], err = mpi.AllreduceValue(ctx, world, world.Rank(), mpi.Sum)
			assert.Positive(t, world.Job().Stats().Links[want].Messages)
			return err
		}, opts...)
		assert.Equal(t, []int{3, 3, 3}, sums)
	}
}

func TestFailureNamesItsRankAndReleasesTheOthers(t *testing.T) {
	for want, fail := range map[string]func(*mpi.Comm) error{
		"rank 1: broken":               func(*mpi.Comm) error { return errors.New("broken") },
		"rank 1: panic: broken":        func(*mpi.Comm) error { panic("broken") },
		"rank 1: its goroutine exited": func(*mpi.Comm) error { runtime.Goexit(); return nil },
		"rank 1 aborted the job with status 7": func(world *mpi.Comm) error {
			world.Job().Abort(7, errors.New("broken"))
			return errors.New("still here")
		},
	} {
		r := &recorder{TB: t}
		Run(r, 4, func(ctx context.Context, world *mpi.Comm) error {
			switch world.Rank() {
			case 1:
				return fail(world)
			case 2:
				return await(context.WithoutCancel(ctx), world, 2, 0)
			}
			return world.Barrier(ctx)
		})
		assert.Contains(t, r.failure, want)
		assert.NotRegexp(t, `rank [023]\b|still`, r.failure)
	}
}

func TestBadJobsAndErrorsFromCloseFailTheTest(t *testing.T) {
	unreceived := func(ctx context.Context, world *mpi.Comm) error {
		return world.Bsend(ctx, mpi.Buffer{}, 0, 41)
	}
	assert.ErrorContains(t, run(2, unreceived, nil, defaultLimits), "41")
	assert.ErrorContains(t, run(0, unreceived, nil, defaultLimits), "ranks is 0")
	assert.ErrorContains(t, run(1, nil, nil, defaultLimits), "body is nil")
	assert.ErrorContains(t, run(2, unreceived, []mpi.Option{mpi.WithTransport("pigeon")}, defaultLimits), "pigeon")
}

func TestBodyMaySkipTheTest(t *testing.T) {
	var inner *testing.T
	t.Run("", func(t *testing.T) {
		inner = t
		Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
			if world.Rank() == 1 {
				t.Skip("as planned")
			}
			return world.Barrier(ctx)
		})
		t.Error("the test went on")
	})
	assert.True(t, inner.Skipped())
}

func TestBodyMayCloseTheJob(t *testing.T) {
	Run(t, 2, func(ctx context.Context, world *mpi.Comm) error { return world.Job().Close(ctx) })
}

func TestDeadlockSaysWhatEachRankWaitsFor(t *testing.T) {
	crossed := func(ctx context.Context, world *mpi.Comm) error {
		return await(ctx, world, 1-world.Rank(), 40+world.Rank())
	}
	impatient := hasty
	impatient.uncertain = 10
	for name, b := range map[string]body{
		"InTheBody":        crossed,
		"WithOtherContext": func(ctx context.Context, world *mpi.Comm) error { return crossed(context.WithoutCancel(ctx), world) },
		"BehindAWaitGroup": func(ctx context.Context, world *mpi.Comm) (err error) {
			var running sync.WaitGroup
			running.Go(func() { err = crossed(ctx, world) })
			running.Wait()
			return err
		},
		"BehindAChannel": func(ctx context.Context, world *mpi.Comm) error {
			result := make(chan error)
			go func() { result <- crossed(ctx, world) }()
			return <-result
		},
	} {
		for _, transport := range []string{"auto", "shm"} {
			t.Run(name+"/"+transport, func(t *testing.T) {
				err := run(2, b, []mpi.Option{mpi.WithTransport(transport)}, impatient)
				require.ErrorContains(t, err, "deadlock")
				assert.Regexp(t, `(?s)rank 0 waits to receive from rank 1 \(tag 40\).*rank 1 waits to receive from rank 0 \(tag 41\)`, err.Error())
			})
		}
	}
}

func TestDeadlockIsFoundAmongRanksThatHaveFinished(t *testing.T) {
	err := run(3, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 2 {
			return nil
		}
		return world.Ssend(ctx, mpi.Buffer{}, 1-world.Rank(), 0)
	}, nil, hasty)
	require.ErrorContains(t, err, "deadlock")
}

func TestRankThatCannotBeReleasedIsNamed(t *testing.T) {
	never := make(chan struct{})
	defer close(never)
	p := limits{tick: 10 * time.Millisecond, blocked: 5, uncertain: 5, toEnd: 100 * time.Millisecond}
	err := run(1, func(context.Context, *mpi.Comm) error { <-never; return nil }, nil, p)
	require.ErrorContains(t, err, "ranks [0] are still running")
}

// Both ranks wait for a message that one of rank 0's goroutines sends after a while.
func TestSlowGoroutineIsNoDeadlock(t *testing.T) {
	for name, dawdle := range map[string]func(context.Context, *mpi.Comm){
		"Sleeps":       func(context.Context, *mpi.Comm) { time.Sleep(longerThanHasty) },
		"AwaitsATimer": func(context.Context, *mpi.Comm) { <-time.After(longerThanHasty) },
		"Computes": func(context.Context, *mpi.Comm) {
			for start := time.Now(); time.Since(start) < longerThanHasty; {
				continue
			}
		},
		"Polls": func(_ context.Context, world *mpi.Comm) {
			for start := time.Now(); time.Since(start) < longerThanHasty; {
				_, _, _ = world.Iprobe(1, 9)
			}
		},
		"WaitsWithADeadline": func(ctx context.Context, world *mpi.Comm) {
			ctx, cancel := context.WithTimeout(ctx, longerThanHasty)
			defer cancel()
			assert.ErrorIs(t, await(ctx, world, 1, 9), context.DeadlineExceeded)
		},
	} {
		t.Run(name, func(t *testing.T) {
			require.NoError(t, run(2, func(ctx context.Context, world *mpi.Comm) error {
				var running sync.WaitGroup
				defer running.Wait()
				if world.Rank() == 0 {
					running.Go(func() {
						dawdle(ctx, world)
						assert.NoError(t, errors.Join(world.Send(ctx, mpi.Buffer{}, 1, 0), world.Send(ctx, mpi.Buffer{}, 0, 0)))
					})
				}
				return await(ctx, world, 0, 0)
			}, nil, hasty))
		})
	}
}
