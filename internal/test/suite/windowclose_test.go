package suite_test

import (
	"bytes"
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

// In these a rank leaves a window while the others still use it.
var windowCloseScenarios = unforcedOnly(
	scenario{name: "WindowLeftOpenIsFlushedAndUnlockedWithItsJob", ranks: 2, run: windowLeftOpenIsFlushedAndUnlockedWithItsJob, own: settings{}},
	inOwnJob(onWindows("ClosedAloneEndsTheWaitsForIt", 3, windowClosedAloneEndsTheWaitsForIt)),
	inOwnJob(onWindows("ClosedAloneUnlocksOnlyAfterItsPuts", 2, windowClosedAloneUnlocksOnlyAfterItsPuts)),
	inOwnJob(onWindows("ClosedAmidAnAccumulateBlocksNoOther", 2, windowClosedAmidAnAccumulateBlocksNoOther)),
	scenario{name: "WindowClosedAfterALossLosesNoOtherRank", ranks: 3, run: windowClosedAfterALossLosesNoOtherRank, own: settings{}},
)

func inOwnJob(s scenario) scenario {
	s.own = settings{}
	return s
}

// closeAlone closes a window with a context that has ended.
func closeAlone[E any](t *T, w *mpi.Window[E]) {
	ended, cancel := context.WithCancel(t.ctx)
	cancel()
	require.Error(t, w.Close(ended))
}

func windowLeftOpenIsFlushedAndUnlockedWithItsJob(ctx context.Context, t *T, world *mpi.Comm) {
	data := bytes.Repeat([]byte{7}, large(1<<20))
	windows := []*mpi.Window[byte]{openWindow[byte](t, allocated, len(data)), openWindow[byte](t, lent, len(data))}
	for _, w := range windows {
		if world.Rank() == 1 {
			t.ok(w.Lock(ctx, 0))
		}
	}
	t.barrier()
	for _, w := range windows {
		if world.Rank() == 1 {
			t.ok(w.Put(data, 0, 0))
		} else {
			t.ok(w.Lock(ctx, 0))
			require.True(t, bytes.Equal(data, w.Local()))
		}
	}
	if world.Rank() == 1 {
		inParallel(2, func(i int) {
			if i == 0 {
				t.is(windows[0].WaitNotify(ctx, 0), mpi.ErrClosed)
				return
			}
			t.awaitReport("to call PutNotify")
			t.ok(t.close())
		})
	} else {
		t.ok(t.close())
	}
	for _, w := range windows {
		t.is(w.Close(ctx), mpi.ErrClosed)
	}
}

// Rank 1 waits before rank 0 closes, and rank 2 only afterwards. Neither has started an operation.
func windowClosedAloneEndsTheWaitsForIt(ctx context.Context, t *T, kind windowKind) {
	w := openWindow[int](t, kind, 1)
	switch t.world.Rank() {
	case 0:
		t.expect(1, 0, 0, 0)
		closeAlone(t, w)
		t.send(2, 0, 0, 0)
		return
	case 1:
		inParallel(2, func(i int) {
			if i == 0 {
				t.is(w.WaitNotify(ctx, 0), mpi.ErrClosed, "rank 0 has closed the window")
				return
			}
			t.awaitReport("to call PutNotify")
			t.send(0, 0, 0, 0)
		})
	case 2:
		t.expect(0, 0, 0, 0)
		t.is(w.WaitNotify(ctx, 0), mpi.ErrClosed, "rank 0 has closed the window")
	}
	t.is(w.Lock(ctx, 0), mpi.ErrClosed)
	closeAlone(t, w)
}

func windowClosedAloneUnlocksOnlyAfterItsPuts(ctx context.Context, t *T, kind windowKind) {
	data := bytes.Repeat([]byte{7}, large(8<<20))
	w := openWindow[byte](t, kind, len(data))
	if t.world.Rank() == 1 {
		t.ok(w.Lock(ctx, 0))
		t.barrier()
		t.ok(w.Put(data, 0, 0))
	} else {
		t.barrier()
		t.ok(w.Lock(ctx, 0))
		require.EqualValues(t, 7, w.Local()[len(data)-1])
	}
	closeAlone(t, w)
	t.barrier()
}

func windowClosedAmidAnAccumulateBlocksNoOther(_ context.Context, t *T, kind windowKind) {
	const n, step = 1 << 16, 512
	for range 5 {
		w := openWindow[int64](t, kind, n)
		if _, shared := w.Shared(1 - t.world.Rank()); shared && t.world.Rank() == 1 {
			var began atomic.Bool
			inParallel(2, func(i int) {
				for zeros := make([]int64, n); i == 0 && mpi.Accumulate(w, zeros, 0, 0, mpi.AtomicSum) == nil; {
					began.Store(true)
				}
				for i == 1 && !began.Load() {
					runtime.Gosched()
				}
				if i == 1 {
					closeAlone(t, w)
				}
			})
		}
		t.barrier()
		for at := 0; t.world.Rank() == 0 && at < n; at += step {
			require.Zero(t, fetchAndOp(t, w, 0, 0, at, mpi.AtomicLoad))
		}
		closeAlone(t, w)
	}
}

// Rank 0 leaves the job alone, so the Close of rank 1 fails, in the midst of rank 2's long puts.
func windowClosedAfterALossLosesNoOtherRank(ctx context.Context, t *T, world *mpi.Comm) {
	data := make([]byte, 1<<20)
	w := openWindow[byte](t, lent, len(data))
	put := func() error { return errors.Join(w.Put(data, 1, 0), w.Flush(ctx, 1)) }
	if world.Rank() == 2 {
		t.ok(put())
	}
	t.barrier()
	switch world.Rank() {
	case 0:
		t.expect(1, 0, 0, 0)
		t.expect(2, 0, 0, 0)
		t.closed = true
		t.until(func() bool {
			short, cancel := context.WithTimeout(ctx, time.Millisecond)
			defer cancel()
			return errors.Is(world.Job().Close(short), mpi.ErrClosed)
		})
		return
	case 1:
		t.send(0, 0, 0, 0)
		t.is(w.Close(ctx), mpi.ErrPeerLost)
		t.expect(2, 0, 0, 0)
	case 2:
		t.send(0, 0, 0, 0)
		err := put()
		for err == nil {
			err = put()
		}
		t.is(err, mpi.ErrClosed, "rank 1 has closed the window")
		t.send(1, 0, 0, 0)
		closeAlone(t, w)
	}
	_ = t.close() // It reports the loss again.
}
