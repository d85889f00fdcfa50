package suite_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

func TestAKilledRankFailsTheWaitsForItsPartAndItsLock(t *testing.T) {
	onEach(t, func(t *testing.T, transport string) {
		o := processJob{program: "die in a window", transport: transport, ranks: 3, keepGoing: true}.try(t)
		require.Equal(t, []int{0, 0, 128 + int(unix.SIGKILL)}, o.statuses, "%s%s", o.stdout, o.stderr)
	})
}

// Rank 2 dies with rank 0's lock, in the midst of accumulates to rank 0 that on one host hold a stripe.
func dieInAWindow(ctx context.Context, t *T, world *mpi.Comm) {
	const victim, n = 2, 2048
	w := openWindow[int32](t, allocated, n)
	if world.Rank() == victim {
		t.ok(w.Lock(ctx, 0))
		t.barrier()
		time.AfterFunc(50*time.Millisecond, die)
		for zeros := make([]int32, n); ; {
			t.ok(mpi.Accumulate(w, zeros, 0, 0, mpi.AtomicSum))
			t.ok(w.Flush(ctx, 0))
		}
	}
	lost := func(err error) {
		var e *mpi.PeerError
		require.ErrorAs(t, err, &e)
		require.Equal(t, victim, e.Rank)
	}
	other := 1 - world.Rank()
	t.barrier()
	inParallel(3, func(i int) {
		lost([]func(context.Context, int) error{w.Lock, w.RLock, w.WaitNotify}[i](ctx, i/2*victim))
	})
	lost(w.Lock(ctx, 0))
	for _, call := range transfersOf(w) {
		lost(call(make([]int32, 1), victim, 0))
	}
	for _, name := range []string{"Flush", "Lock", "FetchAndOp"} {
		lost(waitsOf(w, 0)[name](ctx, victim))
	}
	meet := func() { t.ok(errOf(world.Sendrecv(ctx, mpi.Join(), other, 0, mpi.Join(), other, 0))) }
	t.ok(w.Lock(ctx, 1))
	fetchAndOp(t, w, 1, 0, 0, mpi.AtomicSum)
	t.ok(w.Unlock(ctx, 1))
	meet()
	require.EqualValues(t, 2, fetchAndOp(t, w, 0, 0, 0, mpi.AtomicLoad))
	meet()
	part := w.Local()
	lost(w.Close(ctx))
	clear(part) // It must not fault.
	meet()
	_ = t.close() // It reports the loss again.
}

func TestWindowsWorkOnAFaultyLink(t *testing.T) {
	eachSeed(t, count(10)/2, func(t *testing.T, seed int) {
		c := config{"memory", []protocol{read, fragmented}[seed%2]}
		j := startJob(t, c, 3, mpi.WithLink(mtltest.Faulty(mtltest.Memory(), mtltest.Faults{Seed: uint64(seed)})))
		defer j.closeIfFailed(t)
		j.each(t, func(ctx context.Context, t *T, _ *mpi.Comm) {
			windowPutsAndGetsOfEverySize(ctx, t, lent)
			windowNoticesFollowTheirData(ctx, t, lent)
			windowHistoriesAreLinearizable(ctx, t, lent)
		})
		j.close(t)
	})
}

// Whatever step a rank dies at, the others' calls return, and fail only for its loss.
func TestNoCallOnAWindowHangsWheneverAPeerDies(t *testing.T) {
	eachSeed(t, count(120), func(t *testing.T, seed int) {
		faults := mtltest.Faults{Seed: uint64(seed), Victim: mtl.Peer(seed % 3), DieAt: 1 + seed*7%150}
		j := startJob(t, config{"memory", auto}, 3, mpi.WithLink(mtltest.Faulty(mtltest.Memory(), faults)))
		j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
			// A survivor that has seen the loss closes its window, and then its job.
			if err := useWindowUntilError(ctx, world); !errors.Is(err, mpi.ErrClosed) {
				t.is(err, mpi.ErrPeerLost)
			}
			_ = t.close() // It reports the loss again.
		})
	})
}

func useWindowUntilError(ctx context.Context, world *mpi.Comm) error {
	const size = 40000
	me, n := world.Rank(), world.Size()
	w, err := mpi.WindowOver(ctx, world, make([]byte, 1+2*size))
	if err != nil {
		return err
	}
	in, next := make([]byte, size), (me+1)%n
	steps := []func() error{
		func() error { return w.Lock(ctx, 0) },
		func() error { return errOf(mpi.FetchAndOp(ctx, w, 1, next, 0, mpi.AtomicSum)) },
		func() error { return w.Put(payload(me, size), next, 1) },
		func() error { return w.Get(in, next, 1+size) },
		func() error { return w.Unlock(ctx, 0) },
		func() error { return w.PutNotify(nil, next, 0) },
		func() error { return w.WaitNotify(ctx, (me+n-1)%n) },
		func() error { return w.Flush(ctx, next) },
	}
	for i := 0; err == nil; i++ {
		err = steps[i%len(steps)]()
	}
	return errors.Join(err, w.Close(ctx))
}

// A rank whose Close gives up has freed its part. The other gets an error, and is not dropped.
func TestAWindowThatOneRankHasClosedAloneRefusesTheOther(t *testing.T) {
	j := startJob(t, config{"memory", auto}, 2)
	defer j.closeIfFailed(t)
	j.each(t, func(ctx context.Context, t *T, world *mpi.Comm) {
		w, part := openWindow[int32](t, lent, 1), []int32(nil)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		if t.barrier(); world.Rank() == 0 {
			part = w.Local()
			t.is(w.Close(ended), context.Canceled)
		}
		if t.barrier(); world.Rank() == 1 {
			t.is(errOf(mpi.FetchAndOp(ctx, w, 1, 0, 0, mpi.AtomicSum)), mpi.ErrClosed, "rank 0 has closed the window")
			t.is(w.Lock(ctx, 0), mpi.ErrClosed)
			require.Error(t, w.Close(ended))
		}
		t.barrier()
		require.NotContains(t, part, int32(1))
	})
	j.close(t)
}
