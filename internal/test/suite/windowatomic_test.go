package suite_test

import (
	"context"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var windowAtomicScenarios = []scenario{
	onWindows("FetchAndOpReturnsEachValueOnce", 3, windowFetchAndOpReturnsEachValueOnce),
	onWindows("AtomicLoadSeesNoTornValue", 3, windowAtomicLoadSeesNoTornValue),
	onWindows("AtomicsOfOneGoroutineApplyInOrder", 2, windowAtomicsOfOneGoroutineApplyInOrder),
	onWindows("AccumulatesOfAllRanksAddUp", 3, windowAccumulatesOfAllRanksAddUp),
}

func fetchAndOp[E mpi.Real](t *T, w *mpi.Window[E], v E, rank, at int, op mpi.Atomic) E {
	old, err := mpi.FetchAndOp(t.ctx, w, v, rank, at, op)
	t.ok(err)
	return old
}

// On two hosts, one of the ranks that count shares the counter's host, and the other does not.
func windowFetchAndOpReturnsEachValueOnce(ctx context.Context, t *T, kind windowKind) {
	n := t.rounds(1000)
	w, mine := openWindow[int64](t, kind, 1), make([]int64, n)
	for i := range mine {
		if mine[i] = -1; t.world.Rank() != 0 {
			mine[i] = fetchAndOp(t, w, 1, 0, 0, mpi.AtomicSum)
		}
	}
	all := make([]int64, 3*n)
	t.ok(mpi.Allgather(ctx, t.world, all, mine))
	for i, v := range slices.Sorted(slices.Values(all[n:])) {
		require.EqualValues(t, i, v)
	}
	if t.world.Rank() == 0 {
		require.Equal(t, []int64{int64(2 * n)}, w.Local())
	}
	t.ok(w.Close(ctx))
}

// Rank 1 swaps until the others have done their loads, and have said so in the second element.
func windowAtomicLoadSeesNoTornValue(ctx context.Context, t *T, kind windowKind) {
	w, loads := openWindow[int64](t, kind, 2), t.rounds(10000)
	if !t.local() || kind == lent {
		loads = t.rounds(1000)
	}
	if t.world.Rank() == 1 {
		for v := int64(-1); fetchAndOp(t, w, 0, 0, 1, mpi.AtomicLoad) < 2; v = ^v {
			require.Equal(t, ^v, fetchAndOp(t, w, v, 0, 0, mpi.AtomicSwap))
		}
	} else {
		for range loads {
			if v := fetchAndOp(t, w, 5, 0, 0, mpi.AtomicLoad); v != 0 && v != -1 {
				require.Failf(t, "a torn value", "%#x", v)
			}
		}
		fetchAndOp(t, w, 1, 0, 1, mpi.AtomicSum)
	}
	t.ok(w.Close(ctx))
}

func windowAtomicsOfOneGoroutineApplyInOrder(ctx context.Context, t *T, kind windowKind) {
	checkAtomics[int8](t, kind, integerSteps)
	checkAtomics[float32](t, kind, numberSteps)
	w := openWindow[uint16](t, kind, 3)
	other := 1 - t.world.Rank()
	t.ok(mpi.Accumulate(w, []uint16{1, 0xffff, 3}, other, 0, mpi.AtomicSwap))
	for _, step := range []struct{ old, next, was uint16 }{{0xff, 5, 0xffff}, {0xffff, 6, 0xffff}, {0xffff, 7, 6}} {
		was, err := mpi.CompareAndSwap(ctx, w, step.old, step.next, other, 1)
		t.ok(err)
		require.Equal(t, step.was, was)
	}
	t.ok(w.Fence(ctx))
	require.Equal(t, []uint16{1, 6, 3}, w.Local())
	t.ok(w.Close(ctx))
}

// An atomicStep is an operation with its value, and what the element is afterwards.
type atomicStep struct {
	op            mpi.Atomic
	value, result int8
}

var (
	numberSteps = []atomicStep{
		{mpi.AtomicSwap, 5, 5}, {mpi.AtomicSum, -7, -2}, {mpi.AtomicMin, 1, -2}, {mpi.AtomicMin, -9, -9},
		{mpi.AtomicMax, -20, -9}, {mpi.AtomicMax, 12, 12}, {mpi.AtomicLoad, 99, 12},
	}
	integerSteps = append(numberSteps, []atomicStep{
		{mpi.AtomicAnd, 6, 4}, {mpi.AtomicOr, 5, 5}, {mpi.AtomicXor, 3, 6}, {mpi.AtomicSum, 127, -123},
	}...)
)

// checkAtomics takes the steps on one element by FetchAndOp, and on many by Accumulate with no flush.
func checkAtomics[E mpi.Real](t *T, kind windowKind, steps []atomicStep) {
	const many = 67
	w, other := openWindow[E](t, kind, many+3), 1-t.world.Rank()
	var before E
	for _, s := range steps {
		require.Equal(t, before, fetchAndOp(t, w, E(s.value), other, 1, s.op), "%+v", s)
		before = E(s.result)
	}
	for _, s := range steps {
		t.ok(mpi.Accumulate(w, slices.Repeat([]E{E(s.value)}, many), other, 2, s.op))
	}
	require.Equal(t, before, fetchAndOp(t, w, 0, other, many+1, mpi.AtomicLoad))
	t.ok(w.Fence(t.ctx))
	require.Equal(t, slices.Concat([]E{0}, slices.Repeat([]E{before}, many+1), []E{0}), w.Local())
	t.ok(w.Close(t.ctx))
}

// Long accumulates of two goroutines on each rank meet fetches on the same elements.
func windowAccumulatesOfAllRanksAddUp(ctx context.Context, t *T, kind windowKind) {
	n, rounds := large(600000)/8, t.rounds(10)
	w, src, want := openWindow[float64](t, kind, n+1), make([]float64, n), make([]float64, n+1)
	for i := range src {
		src[i], want[i+1] = float64(i), float64(2*3*rounds*i)
	}
	want[n] += float64(2 * 3 * rounds)
	inParallel(2, func(int) {
		for range rounds {
			t.ok(mpi.Accumulate(w, src, 0, 1, mpi.AtomicSum))
			fetchAndOp(t, w, 1, 0, n, mpi.AtomicSum)
		}
	})
	t.ok(w.Fence(ctx))
	if t.world.Rank() == 0 {
		require.True(t, slices.Equal(want, w.Local()), "the sums are wrong")
	}
	t.ok(w.Close(ctx))
}
