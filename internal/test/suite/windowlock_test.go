package suite_test

import (
	"context"
	"strings"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var windowLockScenarios = []scenario{
	onWindows("ReadLockSeesWhatTheWriterPut", 3, windowReadLockSeesWhatTheWriterPut),
	onWindows("LockKeepsOutRanksAndGoroutines", 3, windowLockKeepsOutRanksAndGoroutines),
	onWindows("ReadersShareALock", 3, windowReadersShareALock),
	onWindows("WaitsObeyTheirContext", 3, windowWaitsObeyTheirContext),
	onWindows("CloseReleasesLocksAndEndsWaits", 3, windowCloseReleasesLocksAndEndsWaits),
	{name: "WindowHangReportNamesTheHolderOfALock", ranks: 3, run: windowHangReportNamesTheHolderOfALock, own: settings{}, only: config.unforced},
}

func windowReadLockSeesWhatTheWriterPut(ctx context.Context, t *T, kind windowKind) {
	w, me := openWindow[int](t, kind, 1), t.world.Rank()
	if me == 1 {
		t.ok(w.Lock(ctx, 0))
		t.ok(w.Put([]int{7}, 0, 0))
	}
	t.barrier()
	switch me {
	case 1:
		t.ok(w.Unlock(ctx, 0))
	case 0:
		for rank := range t.world.Size() {
			t.ok(w.RLock(ctx, rank))
		}
		require.Equal(t, []int{7}, w.Local())
		for rank := range t.world.Size() {
			t.ok(w.RUnlock(ctx, rank))
		}
	}
	t.ok(w.Close(ctx))
}

// Writers add to a pair of numbers by a get and two puts, and readers must find the two equal.
func windowLockKeepsOutRanksAndGoroutines(ctx context.Context, t *T, kind windowKind) {
	const writers = 2
	w, rounds := openWindow[int](t, kind, 2), t.rounds(60)
	inParallel(writers+1, func(g int) {
		lock, unlock := w.Lock, w.Unlock
		if g == writers {
			lock, unlock = w.RLock, w.RUnlock
		}
		for range rounds {
			pair := make([]int, 2)
			t.ok(lock(ctx, 0))
			t.ok(w.Get(pair, 0, 0))
			t.ok(w.Flush(ctx, 0))
			require.Equal(t, pair[0], pair[1])
			for i := 0; g < writers && i < len(pair); i++ {
				t.ok(w.Put([]int{pair[i] + 1}, 0, i))
			}
			t.ok(unlock(ctx, 0))
		}
	})
	t.barrier()
	if want := 3 * writers * rounds; t.world.Rank() == 0 {
		require.Equal(t, []int{want, want}, w.Local())
	}
	t.ok(w.Close(ctx))
}

func windowReadersShareALock(ctx context.Context, t *T, kind windowKind) {
	w := openWindow[int](t, kind, 0)
	inParallel(2, func(int) { t.ok(w.RLock(ctx, 0)) })
	t.barrier()
	t.is(w.Unlock(ctx, 0), mpi.ErrInvalid, "does not hold")
	inParallel(2, func(int) { t.ok(w.RUnlock(ctx, 0)) })
	t.is(w.RUnlock(ctx, 0), mpi.ErrInvalid, "does not hold")
	t.ok(w.Lock(ctx, 0))
	t.ok(w.Unlock(ctx, 0))
	t.ok(w.Close(ctx))
}

// awaitReport returns when this rank's hang report has some words in it.
func (t *T) awaitReport(words string) {
	t.until(func() bool {
		var report strings.Builder
		t.ok(t.world.Job().Dump(&report))
		return strings.Contains(report.String(), words)
	})
}

// A wait that has been given up leaves nothing behind: no request for the lock, and no claim to a notice.
func windowWaitsObeyTheirContext(ctx context.Context, t *T, kind windowKind) {
	w, me := openWindow[int](t, kind, 1), t.world.Rank()
	if me == 0 {
		t.ok(w.Lock(ctx, 0))
	}
	t.barrier()
	waits := []func(context.Context, int) error{w.Lock, w.RLock, w.WaitNotify}
	inParallel(len(waits), func(i int) {
		short, cancel := context.WithTimeout(ctx, time.Duration(1+2*i)*time.Millisecond)
		defer cancel()
		t.is(waits[i](short, 0), context.DeadlineExceeded)
	})
	t.barrier()
	if me == 0 {
		t.ok(w.Unlock(ctx, 0))
		for rank := range t.world.Size() {
			t.ok(w.PutNotify(nil, rank, 0))
		}
	}
	t.ok(w.WaitNotify(ctx, 0))
	t.ok(w.Lock(ctx, 0))
	t.ok(w.Unlock(ctx, 0))
	t.ok(w.Close(ctx))
}

// Rank 1 closes with the lock held, and with goroutines that wait. Rank 2 then gets the lock.
func windowCloseReleasesLocksAndEndsWaits(ctx context.Context, t *T, kind windowKind) {
	w, me := openWindow[int](t, kind, 1), t.world.Rank()
	if me == 1 {
		t.ok(w.Lock(ctx, 0))
		t.ok(w.Put([]int{7}, 0, 0))
	}
	t.barrier()
	if me == 1 {
		inParallel(3, func(i int) {
			if i < 2 {
				t.is([]func(context.Context, int) error{w.Lock, w.WaitNotify}[i](ctx, 0), mpi.ErrInvalid, "closed")
				return
			}
			t.awaitReport("lock")
			t.awaitReport("to call PutNotify")
			t.ok(w.Close(ctx))
		})
		return
	}
	t.ok(w.Lock(ctx, 0))
	require.Equal(t, 7, fetchAndOp(t, w, 0, 0, 0, mpi.AtomicLoad))
	t.ok(w.Close(ctx))
}

// Rank 2 holds rank 0's lock until rank 1's report has named it.
func windowHangReportNamesTheHolderOfALock(ctx context.Context, t *T, world *mpi.Comm) {
	for _, kind := range t.windowKinds() {
		w, me := openWindow[int](t, kind, 1), world.Rank()
		if me == 2 {
			t.ok(w.RLock(ctx, 0))
		}
		t.barrier()
		switch me {
		case 1:
			inParallel(2, func(i int) {
				if i == 0 {
					t.ok(w.Lock(ctx, 0))
					return
				}
				t.awaitReport("wait for rank 2 to release the lock that it holds on rank 0")
				t.send(2, 0, 0, 0)
			})
		case 2:
			t.expect(1, 0, 0, 0)
			t.ok(w.RUnlock(ctx, 0))
		}
		t.ok(w.Close(ctx))
	}
}
