package suite_test

import (
	"context"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// These tests mostly wait for the library's own timers, so they run side by side.

// afterOthersClose runs f on rank 0 of a job whose other ranks go straight into Close.
func afterOthersClose(t *testing.T, ranks int, f func(ctx context.Context, world *mpi.Comm) error) {
	t.Parallel()
	mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() > 0 {
			return nil
		}
		return f(ctx, world)
	})
}

func receiveFromAny(ctx context.Context, world *mpi.Comm) error {
	return errOf(world.Recv(ctx, mpi.Join(), mpi.AnySource, 0))
}

func TestAnySourceWaitsWhileAGoroutineOfTheRankMayYetSend(t *testing.T) {
	t.Parallel()
	const late = 4500 * time.Millisecond // A wait that nobody can end is ended well before this.
	for name, delay := range map[string]func(context.Context, *mpi.Comm){
		"sleeps":           func(context.Context, *mpi.Comm) { time.Sleep(late) },
		"waits on a timer": func(context.Context, *mpi.Comm) { <-time.After(late) },
		"computes": func(context.Context, *mpi.Comm) {
			for began := time.Now(); time.Since(began) < late; {
				continue
			}
		},
		"receives with a deadline": func(ctx context.Context, world *mpi.Comm) {
			ctx, cancel := context.WithTimeout(ctx, late)
			defer cancel()
			_, _ = world.Recv(ctx, mpi.Join(), 0, 1) // No such message comes.
		},
	} {
		t.Run(name, func(t *testing.T) {
			afterOthersClose(t, 2, func(ctx context.Context, world *mpi.Comm) error {
				var sender sync.WaitGroup
				defer sender.Wait()
				sender.Go(func() {
					delay(ctx, world)
					assert.NoError(t, world.Send(ctx, mpi.Join(), 0, 0))
				})
				return receiveFromAny(ctx, world)
			})
		})
	}
}

func TestAnySourceEndsWhenNobodyCanSend(t *testing.T) {
	const ranks = 12 // Rank 0 is not in contact with most of them.
	afterOthersClose(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
		inParallel(2, func(int) {
			err := receiveFromAny(ctx, world)
			assert.ErrorIs(t, err, mpi.ErrClosed)
			assert.ErrorIs(t, err, mpi.ErrCanceled)
		})
		// That does not spoil a later receive which the rank can satisfy itself.
		later := world.Irecv(mpi.Join(), mpi.AnySource, 0)
		go func() {
			pause()
			assert.NoError(t, world.Send(ctx, mpi.Join(), 0, 0))
		}()
		return errOf(later.Wait(ctx))
	})
}

func TestAnySourceLearnsOfDistantDeathsWithFewConnections(t *testing.T) {
	t.Parallel()
	const ranks, waiter, mostNeighbors = 40, 25, 5
	j := startJob(t, config{"memory", auto}, ranks)
	defer j.forceClose()
	world := j.worlds[waiter]
	next := world.Irecv(mpi.Join(), mpi.AnySource, 0)
	for _, other := range j.worlds {
		require.Eventually(t, func() bool { return other.Job().Stats().Peers >= 2 }, *hangTimeout, 10*time.Millisecond)
	}
	for _, other := range j.worlds {
		require.LessOrEqual(t, other.Job().Stats().Peers, mostNeighbors)
	}
	// The last to die is a leaf of the tree whose parent and neighbors in the ring are dead by then.
	for _, victim := range []int{16, 33, 35, 34} {
		leaveAlone(j.worlds[victim].Job())
		ctx, cancel := context.WithTimeout(t.Context(), *hangTimeout)
		var lost *mpi.PeerError
		require.ErrorAs(t, errOf(next.Wait(ctx)), &lost)
		require.Equal(t, victim, lost.Rank)
		cancel()
		next = world.Irecv(mpi.Join(), mpi.AnySource, 0)
	}
}

// leaveAlone ends a rank without waiting for the others, which then see it lost.
func leaveAlone(job *mpi.Job) {
	_ = job.Close(endsAtSecondLook(context.Background())) // Its error is that of the context.
}

// endsAtSecondLook returns a context that lets a call start, and has ended when the call first waits.
func endsAtSecondLook(parent context.Context) context.Context {
	ctx, cancel := context.WithCancel(parent)
	return &endingContext{ctx, cancel}
}

type endingContext struct {
	context.Context
	cancel context.CancelFunc
}

func (c *endingContext) Err() error {
	defer c.cancel()
	return c.Context.Err()
}

func TestAnySourceEndsLaterIfAGoroutineWaitsOnAChannel(t *testing.T) {
	if testing.Short() {
		t.Skip("it sleeps for 18 seconds")
	}
	afterOthersClose(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		result := make(chan error)
		go func() { result <- receiveFromAny(ctx, world) }()
		assert.ErrorIs(t, <-result, mpi.ErrClosed)
		return nil
	})
}
