package coll_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/pml"
)

// meet returns when the other of two ranks has called it too. It is no collective.
func meet(ctx context.Context, c *pml.Comm) error {
	return second(c.Sendrecv(ctx, mpi.Buffer{}, 1-c.Rank(), 0, mpi.Buffer{}, 1-c.Rank(), 0))
}

func TestEveryWayToWaitSeesANonblockingCollective(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		sums, requests := make([]int, 300), make([]mpi.Request, 300)
		for i := range sums {
			sums[i] = i
			requests[i] = mpi.Iallreduce(world, sums[i:i+1], sums[i:i+1], mpi.Sum)
		}
		never := world.Irecv(mpi.Buffer{}, mpi.AnySource, 0)
		index, _, err := mpi.WaitAny(ctx, never, requests[50])
		assert.Equal(t, []int{1, 150}, []int{index, sums[50]})
		<-requests[100].Done()
		assert.Equal(t, 300, sums[100])
		for done := false; !done && err == nil; {
			_, done, err = requests[200].Test()
		}
		assert.Equal(t, 600, sums[200])
		slices.Reverse(requests)
		err = errors.Join(err, mpi.WaitAll(ctx, requests...))
		for i, sum := range sums {
			assert.Equal(t, 3*i, sum)
		}
		return err
	})
}

// Such a wait and the queue's goroutine compete for the first call.
func TestAWaitThatCannotEndTakesEachCallExactlyOnce(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) (err error) {
		endless, v := context.WithoutCancel(ctx), []int{0}
		for i := 0; i < 3000 && err == nil; i++ {
			requests := make([]mpi.Request, 1+i%3)
			v[0] = 1
			for i := range requests {
				requests[i] = mpi.Iallreduce(world, v, v, mpi.Sum)
			}
			if i%5 == world.Rank() {
				runtime.Gosched()
			}
			err = mpi.WaitAll(endless, requests[0])
			if i%2 == 0 {
				err = errors.Join(err, world.Barrier(ctx))
			}
			err = errors.Join(err, mpi.WaitAll(endless, requests...))
			assert.Equal(t, 1<<len(requests), v[0])
		}
		c, dupErr := world.Dup(ctx)
		assert.ErrorContains(t, mpi.WaitAll(endless, mpi.Iallreduce(c, v, v, func(_, _ []int) { panic("bad op") })), "bad op")
		assert.ErrorContains(t, c.Barrier(ctx), "earlier collective")
		return errors.Join(err, dupErr)
	})
}

// Rank 0 makes no call into weft until rank 1 has its result.
func TestANonblockingCollectiveGoesOnWhileTheProgramIsElsewhere(t *testing.T) {
	finished := make(chan struct{})
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		v := slices.Repeat([]int{1}, 1<<19)
		request := mpi.Iallreduce(world, v, v, mpi.Sum)
		if world.Rank() == 0 {
			<-finished
		} else {
			defer close(finished)
		}
		err := mpi.WaitAll(ctx, request)
		assert.Equal(t, []int{2}, slices.Compact(v))
		return err
	}, mpi.WithTransport("shm"))
}

func TestListsMayBeReusedOnceANonblockingCallHasReturned(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		me, byCounts, byBuffers := world.Rank(), make([]int, 2), make([]int, 2)
		if me == 1 {
			if _, err := world.Recv(ctx, mpi.Buffer{}, 0, 0); err != nil {
				return err
			}
		}
		counts, dst := []int{1, 1}, []mpi.Buffer{mpi.Slice(byBuffers[:1]), mpi.Slice(byBuffers[1:])}
		requests := []mpi.Request{
			world.Ibarrier(), mpi.IallgathervInto(world, byCounts, []int{me + 1}, counts), world.Iallgatherw(dst, mpi.Slice([]int{me + 1})),
		}
		clear(counts)
		clear(dst)
		if me == 0 {
			requests = append(requests, world.Isend(mpi.Buffer{}, 1, 0))
		}
		err := mpi.WaitAll(ctx, requests...)
		assert.Equal(t, []int{1, 2, 1, 2}, slices.Concat(byCounts, byBuffers))
		return err
	})
}

func TestARefusedNonblockingCallFailsItsRequestAndIsCounted(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		var none *mpi.Comm
		assert.ErrorContains(t, mpi.WaitAll(ctx, none.Ibarrier()), "communicator is nil")
		assert.ErrorContains(t, mpi.WaitAll(ctx, world.Ibcast(mpi.Buffer{}, 2)), "root 2")
		assert.NoError(t, world.Barrier(ctx))
		if world.Rank() == 0 {
			assert.ErrorContains(t, mpi.WaitAll(ctx, mpi.Iallreduce[int](world, nil, nil, nil)), "op is nil")
		}
		assert.ErrorIs(t, mpi.WaitAll(ctx, world.Ibarrier()), mpi.ErrInvalid)
		return nil
	})
}

func TestCancelEndsACollectiveAndFailsThoseAfterIt(t *testing.T) {
	job{size: 2, layout: oneHost, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
		running, err := coll.Dup(ctx, world.Group)
		if err := errors.Join(err, coll.Barrier(ctx, running)); err != nil {
			return err
		}
		if world.rank == 1 { // It joins only the first collective on the world, and that late.
			return errors.Join(meet(ctx, world.Comm()), coll.Barrier(ctx, world.Group))
		}
		request := coll.Ibcast(running, mpi.Value(new(int)), 1)
		<-cancelOnceWaiting(ctx, world.engine).Done()
		request.Cancel()
		assert.ErrorIs(t, second(request.Wait(ctx)), mpi.ErrCanceled)
		assert.ErrorContains(t, coll.Barrier(ctx, running), "earlier collective")

		first, waiting, last := coll.Ibarrier(world.Group), coll.Ibarrier(world.Group), coll.Ibarrier(world.Group)
		waiting.Cancel()
		assert.ErrorIs(t, second(waiting.Wait(ctx)), mpi.ErrCanceled)
		err = errors.Join(meet(ctx, world.Comm()), second(first.Wait(ctx)))
		assert.ErrorContains(t, second(last.Wait(ctx)), "earlier collective")
		return err
	})
}

func TestAContextThatEndsBehindTheQueueLeavesEarlierCollectivesAlone(t *testing.T) {
	job{size: 2, layout: oneHost, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
		if world.rank == 1 {
			return errors.Join(meet(ctx, world.Comm()), coll.Barrier(ctx, world.Group))
		}
		first, brief := coll.Ibarrier(world.Group), cancelOnceWaiting(ctx, world.engine)
		assert.ErrorIs(t, coll.Barrier(brief, world.Group), context.Canceled)
		assert.ErrorIs(t, second(first.Wait(brief)), context.Canceled)
		err := errors.Join(meet(ctx, world.Comm()), second(first.Wait(ctx)))
		assert.ErrorContains(t, coll.Barrier(ctx, world.Group), "earlier collective")
		return err
	})
}

func TestNonblockingCallsMayBeMadeWhileABlockingOneRuns(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		var requests [8]mpi.Request
		_, err := mpi.AllreduceValue(ctx, world, 0, func(_, _ []int) {
			var starting sync.WaitGroup
			for i := range requests {
				starting.Go(func() { requests[i] = world.Ibarrier() })
			}
			starting.Wait()
		})
		return errors.Join(err, world.Barrier(ctx), mpi.WaitAll(ctx, requests[:]...))
	})
}

func TestADeathFailsTheCollectiveUnderWayAndThoseQueued(t *testing.T) {
	job{size: 2, layout: oneHost, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
		if err := coll.Barrier(ctx, world.Group); err != nil {
			return err
		}
		if world.rank == 1 {
			assert.NoError(t, errors.Join(second(world.Comm().Recv(ctx, mpi.Buffer{}, 0, 0)), world.engine.Shutdown()))
			return errLeftOver
		}
		v := make([]int, 2)
		requests := []pml.Request{coll.Ialltoall(world.Group, v, v), coll.Ibarrier(world.Group)}
		assert.NoError(t, world.Comm().Send(ctx, mpi.Buffer{}, 1, 0, pml.Standard))
		for _, r := range requests {
			assert.ErrorIs(t, second(r.Wait(ctx)), mpi.ErrPeerLost)
		}
		return errLeftOver
	})
}

func TestAnOpThatDoesNotReturnFailsItsRequest(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		for want, op := range []mpi.Op[int]{func(_, _ []int) { panic("bad op") }, func(_, _ []int) { runtime.Goexit() }} {
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			v := []int{1}
			failed, next := mpi.Iallreduce(c, v, v, op), c.Ibarrier()
			assert.ErrorContains(t, mpi.WaitAll(ctx, failed), []string{"bad op", "ended its goroutine"}[want])
			assert.ErrorContains(t, mpi.WaitAll(ctx, next), "earlier collective")
		}
		return nil
	})
}

func TestCloseFinishesCollectivesThatWereDropped(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		v := []int{1}
		for range 4 {
			mpi.Iallreduce(world, v, v, mpi.Sum)
		}
		err := world.Job().Close(ctx)
		assert.Equal(t, 81, v[0])
		assert.ErrorIs(t, mpi.WaitAll(ctx, world.Ibarrier()), mpi.ErrClosed)
		return err
	})
}

func TestCloseReportsACollectiveThatAnotherRankNeverJoined(t *testing.T) {
	t.Parallel()
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 0 {
			world.Ibcast(mpi.Value(new(int)), 1)
			assert.ErrorContains(t, world.Job().Close(ctx), "nobody waited for this error: Bcast")
		}
		return nil
	})
}

// The deadlock detector goes by these entries.
func TestAReportShowsACollectiveAsBlockedOnlyWhileTheProgramWaits(t *testing.T) {
	job{size: 2, layout: oneHost, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
		if err := coll.Barrier(ctx, world.Group); err != nil || world.rank == 1 {
			return errors.Join(err, meet(ctx, world.Comm()), coll.Barrier(ctx, world.Group), coll.Barrier(ctx, world.Group))
		}
		shows := func(blocked, deadline bool) {
			assert.Eventually(t, func() bool {
				return slices.ContainsFunc(world.engine.Report().Receives, func(e hang.Entry) bool {
					return e.Collective && e.Peer == 1 && e.Blocked == blocked && e.Deadline == deadline
				})
			}, time.Minute, time.Millisecond, "blocked %t, deadline %t", blocked, deadline)
		}
		first, last := coll.Ibarrier(world.Group), coll.Ibarrier(world.Group)
		for _, parent := range []context.Context{context.Background(), ctx} {
			waitCtx, cancel := context.WithCancel(parent)
			var waiting sync.WaitGroup
			waiting.Go(func() { assert.ErrorIs(t, second(last.Wait(waitCtx)), context.Canceled) })
			shows(true, parent == ctx)
			cancel()
			waiting.Wait()
			shows(false, false)
		}
		return errors.Join(meet(ctx, world.Comm()), pml.WaitEach(ctx, []pml.Request{first, last}, nil))
	})
}

// The leader of a host waits for other hosts on a communicator of the leaders' own.
func TestAReportShowsALeaderAsBlockedWhileTheProgramWaits(t *testing.T) {
	reported := make(chan struct{})
	sharingJob(4, inBlocks).run(t, func(ctx context.Context, world member) error {
		err := coll.Barrier(ctx, world.Group)
		switch world.rank {
		case 0:
			go func() {
				defer close(reported)
				assert.Eventually(t, func() bool {
					return slices.ContainsFunc(world.engine.Report().Receives, func(e hang.Entry) bool { return e.Peer == 3 && e.Blocked })
				}, time.Minute, time.Millisecond)
			}()
		case 3:
			<-reported
		}
		return errors.Join(err, second(coll.Ibarrier(world.Group).Wait(ctx)))
	})
}

// failureRecorder is a test that keeps its fatal message.
type failureRecorder struct {
	testing.TB
	message strings.Builder
}

func (r *failureRecorder) Fatalf(format string, args ...any) {
	fmt.Fprintf(&r.message, format, args...)
}

func TestADeadlockOfNonblockingCollectivesIsDetected(t *testing.T) {
	t.Parallel()
	recorder := &failureRecorder{TB: t}
	mpitest.Run(recorder, 2, func(ctx context.Context, world *mpi.Comm) error {
		return mpi.WaitAll(ctx, world.Ibcast(mpi.Value(new(int)), 1-world.Rank()))
	})
	assert.Contains(t, recorder.message.String(), "a cycle: rank 0 waits in a collective for rank 1")
}
