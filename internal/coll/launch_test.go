package coll_test

import (
	"context"
	"errors"
	"runtime/metrics"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func pairNeighborhood(ctx context.Context, world *mpi.Comm) (*mpi.Neighborhood, error) {
	other := []int{1 - world.Rank()}
	return world.Neighborhood(ctx, other, other)
}

func goroutinesCreated() int {
	sample := []metrics.Sample{{Name: "/sched/goroutines-created:goroutines"}}
	metrics.Read(sample)
	return int(sample[0].Value.Uint64())
}

// Only a tick of the background goroutine starts one, if it falls between the start and the wait.
func TestAnExchangeThatIsWaitedForNeedsNoGoroutine(t *testing.T) {
	const exchanges = 2000
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		pair, err := pairNeighborhood(ctx, world)
		before := goroutinesCreated()
		for i := 0; i < exchanges && err == nil; i++ {
			got := -1
			_, err = pair.Iexchange([]mpi.Buffer{mpi.Value(&got)}, []mpi.Buffer{mpi.Value(&i)}).Wait(context.WithoutCancel(ctx))
			assert.Equal(t, i, got)
		}
		assert.Less(t, goroutinesCreated()-before, exchanges/2)
		return err
	})
}

// Rank 0 does something else until rank 1 has its results.
func TestShortCollectivesGoOnWhateverTheProgramDoes(t *testing.T) {
	for _, elsewhere := range []string{"no call", "a receive", "a wait for the first"} {
		finished := make(chan struct{})
		mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) (err error) {
			ctx = context.WithoutCancel(ctx)
			v := []int{1}
			requests := []mpi.Request{mpi.Iallreduce(world, v, v, mpi.Sum), mpi.Iallreduce(world, v, v, mpi.Sum)}
			switch {
			case world.Rank() == 1:
				slices.Reverse(requests)
				err = errors.Join(mpi.WaitAll(ctx, requests...), world.Send(ctx, mpi.Buffer{}, 0, 0))
				close(finished)
			case elsewhere == "a wait for the first":
				_, err = requests[0].Wait(ctx)
				fallthrough
			case elsewhere == "no call":
				<-finished
				fallthrough
			default:
				err = errors.Join(err, second(world.Recv(ctx, mpi.Buffer{}, 1, 0)), mpi.WaitAll(ctx, requests...))
			}
			assert.Equal(t, 4, v[0], elsewhere)
			return err
		}, mpi.WithTransport("shm"))
	}
}

func TestCancelEndsAnExchangeWhoseMessagesHaveStarted(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		pair, err := world.Neighborhood(ctx, []int{1}[:1-world.Rank()], []int{0}[:world.Rank()])
		if err != nil || world.Rank() == 1 {
			return errors.Join(err, world.Barrier(ctx))
		}
		dst := []mpi.Buffer{mpi.Value(new(int))}
		request := pair.Iexchange(dst, nil)
		request.Cancel()
		<-request.Done()
		assert.ErrorIs(t, mpi.WaitAll(ctx, request), mpi.ErrCanceled)
		assert.ErrorContains(t, mpi.WaitAll(ctx, pair.Iexchange(dst, nil)), "earlier collective")
		return world.Barrier(ctx)
	})
}
