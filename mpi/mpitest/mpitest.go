// Package mpitest runs a job of several ranks inside go test. The ranks are
// goroutines of the test's own process, so it needs no launcher and no cgo, and
// the race detector, coverage and debuggers see them all.
package mpitest

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pml"
)

// Run calls body on each of the ranks of a new job, and closes the job. Messages
// go through memory, whatever WEFT_TRANSPORT says, unless an option chooses a
// transport.
//
// Run fails the test, as t.Fatal does and naming the rank, if a body returns an
// error, panics, calls t.FailNow or aborts the job, or if closing the job gives an
// error, such as for a message that nobody received. It first ends ctx, to release
// the other ranks. A body that calls t.Skip ends the job too, and skips the test.
//
// Run also fails the test on a deadlock, and says what each rank is waiting for.
// That is 3 seconds in which no message moves, and every goroutine that the bodies
// started waits for a message, with no deadline, or in package sync. If one waits
// on a channel, which a timer may yet serve, it is 20 seconds. A goroutine that
// computes, sleeps or does I/O is never taken for a deadlock.
//
// Within Run, [mpi.Comm.Spawn] starts no process. It calls the same body on new ranks, for
// which [mpi.Job.Parent] is not nil, and Run waits for those too.
func Run(t testing.TB, ranks int, body func(ctx context.Context, world *mpi.Comm) error, opts ...mpi.Option) {
	t.Helper()
	switch err := run(ranks, body, opts, defaultLimits); {
	case errors.Is(err, errExited) && t.Skipped():
		t.SkipNow()
	case err != nil:
		t.Fatalf("mpitest: %v", err)
	}
}

// job is one call of Run.
type job struct {
	goroutines hang.Scope
	body       func(context.Context, *mpi.Comm) error
	opts       []mpi.Option
	running    sync.WaitGroup
	ctx        context.Context
	release    context.CancelFunc // ends the ranks' context
	survived   atomic.Bool        // Some rank has ended without being killed.

	mu       sync.Mutex
	ranks    []*member // by their numbers, in which spawned ranks follow the first
	failures []error
}

// member is what the job's supervisor can see of a rank.
type member struct {
	id         int
	joining    context.Context // is the context of its Init.
	failToJoin chan<- error    // is nil unless it was spawned.

	engine        atomic.Pointer[pml.Engine] // nil until Init makes it
	ended, killed atomic.Bool
}

func run(ranks int, body func(context.Context, *mpi.Comm) error, opts []mpi.Option, p limits) error {
	if ranks < 1 {
		return fmt.Errorf("ranks is %d; a job needs at least 1", ranks)
	}
	if body == nil {
		return errors.New("body is nil")
	}
	ctx, release := context.WithCancel(context.Background())
	defer release()
	launcher := local.NewJob(ranks)
	j := &job{goroutines: launcher.Goroutines, body: body, ctx: ctx, release: release}
	j.opts = append([]mpi.Option{mpi.WithTransport("auto"), mpi.WithSetting("WEFT_PROFILE", "none")}, opts...)

	_, members := j.addMembers(ranks)
	for r, m := range members {
		j.start(m, launcher.Launch(r))
	}
	ended := make(chan struct{})
	go func() {
		j.running.Wait()
		close(ended)
	}()
	j.supervise(ctx, ended, p)

	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.failures) == 0 && !j.survived.Load() {
		return errNoSurvivor
	}
	return errors.Join(j.failures...)
}

// goroutinesOf returns a rank's scope, which lies within the job's.
func (j *job) goroutinesOf(id int) hang.Scope { return j.goroutines + hang.Scope(fmt.Sprint(id, "/")) }

// start runs a rank in a scope of its own.
func (j *job) start(m *member, launch rank.Launch) {
	launch.Goroutines, launch.Spawner = j.goroutinesOf(m.id), (*spawner)(j)
	j.running.Go(func() { launch.Goroutines.Run(j.ctx, func(ctx context.Context) { j.runRank(ctx, m, launch) }) })
}

// runRank joins the job as the rank m, calls the body, and closes the rank.
func (j *job) runRank(ctx context.Context, m *member, launch rank.Launch) {
	id := m.id
	defer m.ended.Store(true)
	launch.Monitor = func(e *pml.Engine) func() {
		m.engine.Store(e)
		return nil
	}
	launch.Abort = func(code int, why error) {
		if !m.isDead() {
			j.fail(fmt.Errorf("rank %d aborted the job with status %d: %w", id, code, why))
		}
		runtime.Goexit()
	}
	joined, err := mpi.Init(m.joining, append([]mpi.Option{mpi.Option(rank.WithLaunch(launch))}, j.opts...)...)
	if err != nil && m.failToJoin != nil {
		m.failToJoin <- fmt.Errorf("spawned rank %d cannot join: %w", id, err)
		return
	} else if err != nil {
		j.failRank(id, err)
		return
	}
	ctx, forbidKill := j.allowKill(ctx, m, joined)
	defer forbidKill()
	report := func(err error) {
		if !m.isDead() {
			j.failRank(id, err)
		}
	}
	err = errExited
	defer func() {
		if v := recover(); v != nil {
			err = fmt.Errorf("panic: %v\n\n%s", v, debug.Stack())
		}
		report(err)
		engine := m.engine.Load()
		if closedByBody := engine.Report().Closing; ctx.Err() == nil && !closedByBody {
			report(joined.Close(ctx))
		}
		j.failRank(id, engine.Shutdown())
	}()
	err = j.body(ctx, joined.World())
}

var errExited = errors.New("its goroutine exited, as t.FailNow makes it")

// failRank records a rank's error, unless that only follows from an earlier one.
func (j *job) failRank(rank int, err error) {
	if err == nil {
		return
	}
	j.mu.Lock()
	later := len(j.failures) > 0
	j.mu.Unlock()
	for _, consequence := range []error{context.Canceled, mpi.ErrCanceled, mpi.ErrClosed, mpi.ErrPeerLost, errExited} {
		if later && errors.Is(err, consequence) {
			return
		}
	}
	j.fail(fmt.Errorf("rank %d: %w", rank, err))
}

// mostFailures keeps the report of a large job readable.
const mostFailures = 8

func (j *job) fail(err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.failures) < mostFailures {
		j.failures = append(j.failures, err)
	}
	j.release()
}

// supervise returns once the ranks have ended, or have failed and cannot be made to.
func (j *job) supervise(ctx context.Context, ended <-chan struct{}, p limits) {
	tick := time.NewTicker(p.tick)
	defer tick.Stop()
	detector := deadlockDetector{job: j, limits: p}
	for ctx.Err() == nil {
		select {
		case <-ended:
			return
		case <-ctx.Done():
		case <-tick.C:
			if err := detector.check(); err != nil {
				j.fail(err)
			}
		}
	}
	if within(p.tick, ended) {
		return
	}
	// What is left may be waiting with some other context.
	for i, m := range j.members() {
		if engine := m.engine.Load(); engine != nil {
			j.failRank(i, engine.Shutdown())
		}
	}
	if within(p.toEnd, ended) {
		return
	}
	var left []int
	for i, m := range j.members() {
		if !m.ended.Load() {
			left = append(left, i)
		}
	}
	j.fail(fmt.Errorf("ranks %v are still running", left))
}

func within(limit time.Duration, done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	case <-time.After(limit):
		return false
	}
}
