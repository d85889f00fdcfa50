package suite_test

import (
	"context"
	"math"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

var windowMisuseScenarios = unforcedOnly(
	onWindows("RefusesBadArgumentsAndChangesNothing", 2, windowRefusesBadArgumentsAndChangesNothing),
	onWindows("RefusesEverythingOnceClosed", 2, windowRefusesEverythingOnceClosed),
	onWindows("CopiesWithinItsOwnPart", 1, windowCopiesWithinItsOwnPart),
	onWindows("HoldsAnyTypeWithoutPointers", 2, windowHoldsAnyTypeWithoutPointers),
	scenario{name: "WindowThatOneRankCannotMakeFailsOnAll", ranks: 3, run: windowThatOneRankCannotMakeFailsOnAll},
	scenario{name: "WindowEndsWithItsJob", ranks: 2, run: windowEndsWithItsJob, own: settings{}},
)

func unforcedOnly(scenarios ...scenario) []scenario {
	for i := range scenarios {
		scenarios[i].only = config.unforced
	}
	return scenarios
}

// transfersOf returns each call that takes a slice, a rank and an index.
func transfersOf(w *mpi.Window[int32]) map[string]func(s []int32, rank, at int) error {
	element := datatype.Of[int32]()
	return map[string]func([]int32, int, int) error{
		"Put": w.Put, "Get": w.Get, "PutNotify": w.PutNotify,
		"Accumulate": func(s []int32, rank, at int) error { return mpi.Accumulate(w, s, rank, at, mpi.AtomicSum) },
		"PutView":    func(s []int32, rank, at int) error { return w.PutView(mpi.Slice(s), rank, at, element, len(s)) },
		"GetView":    func(s []int32, rank, at int) error { return w.GetView(mpi.Slice(s), rank, at, element, len(s)) },
	}
}

// waitsOf returns each call that takes a context and a rank. The atomics are on the element at.
func waitsOf(w *mpi.Window[int32], at int) map[string]func(context.Context, int) error {
	return map[string]func(context.Context, int) error{
		"Flush": w.Flush, "WaitNotify": w.WaitNotify, "Lock": w.Lock, "RLock": w.RLock, "Unlock": w.Unlock, "RUnlock": w.RUnlock,
		"FetchAndOp": func(ctx context.Context, rank int) error {
			return errOf(mpi.FetchAndOp(ctx, w, 1, rank, at, mpi.AtomicSum))
		},
		"CompareAndSwap": func(ctx context.Context, rank int) error { return errOf(mpi.CompareAndSwap(ctx, w, 0, 1, rank, at)) },
	}
}

func windowRefusesBadArgumentsAndChangesNothing(ctx context.Context, t *T, kind windowKind) {
	w, floats, other := openWindow[int32](t, kind, 4), openWindow[float64](t, kind, 1), 1-t.world.Rank()
	pair, badRanks := []int32{7, 7}, []int{2, mpi.AnySource, math.MinInt, 1 << 32}
	for name, call := range transfersOf(w) {
		for _, rank := range badRanks {
			t.is(call(pair, rank, 0), mpi.ErrInvalid, name, rank, "0..1")
		}
		for _, at := range []int{-1, 3, 5, 1 << 62, math.MaxInt, math.MinInt} {
			t.is(call(pair, other, at), mpi.ErrInvalid, name, at, "has 4")
		}
		t.ok(call(pair, mpi.ProcNull, 99))
	}
	ended, cancel := context.WithCancel(ctx)
	cancel()
	for name, call := range waitsOf(w, 0) {
		for _, rank := range badRanks {
			t.is(call(ctx, rank), mpi.ErrInvalid, name, rank)
		}
		t.is(call(nil, other), mpi.ErrInvalid, name, "nil")
		if name == "Unlock" || name == "RUnlock" {
			t.is(call(ctx, other), mpi.ErrInvalid, name, "does not hold")
		} else {
			t.is(call(ended, other), context.Canceled, name)
		}
	}
	for _, name := range []string{"FetchAndOp", "CompareAndSwap"} {
		t.is(waitsOf(w, 4)[name](ctx, other), mpi.ErrInvalid, "index 4", "has 4")
	}
	checkBadLayouts(t, w, pair)
	checkBadAtomics(t, floats)
	t.ok(w.Fence(ctx))
	t.ok(floats.Fence(ctx))
	require.Equal(t, []any{make([]int32, 4), []float64{0}, []int32{7, 7}}, []any{w.Local(), floats.Local(), pair})
	t.ok(w.Close(ctx))
	t.ok(floats.Close(ctx))
}

// In the first two layouts only the second element is outside.
func checkBadLayouts(t *T, w *mpi.Window[int32], pair []int32) {
	other, element := 1-t.world.Rank(), datatype.Of[int32]()
	for _, call := range []func(mpi.Buffer, int, int, *datatype.Type, int) error{w.PutView, w.GetView} {
		t.is(call(mpi.Slice(pair), other, 0, datatype.Vector(2, 1, 4, element), 1), mpi.ErrInvalid, "has 4")
		t.is(call(mpi.Slice(pair), other, 1, datatype.Vector(2, 1, -2, element), 1), mpi.ErrInvalid, "has 4")
		for _, count := range []int{-2, 1, 3, 2 + 1<<62} {
			t.is(call(mpi.Slice(pair), other, 0, element, count), mpi.ErrInvalid, "equally long")
		}
		t.is(call(mpi.Slice(pair), other, 0, nil, 2), mpi.ErrInvalid)
		t.is(call(mpi.View(pair, element, 3), other, 0, element, 3), mpi.ErrInvalid)
	}
}

func checkBadAtomics(t *T, w *mpi.Window[float64]) {
	other := 1 - t.world.Rank()
	for op, words := range map[mpi.Atomic]string{
		mpi.AtomicAnd: "integers", mpi.AtomicOr: "integers", mpi.AtomicXor: "integers", 0: "no Atomic 0", -1: "no Atomic", 9: "no Atomic", 257: "no Atomic",
	} {
		t.is(mpi.Accumulate(w, []float64{1}, other, 0, op), mpi.ErrInvalid, words)
		t.is(errOf(mpi.FetchAndOp(t.ctx, w, 1, other, 0, op)), mpi.ErrInvalid, words)
	}
}

func (t *T) refusesEverything(w *mpi.Window[int32], target error, words string) {
	for rank := range 2 {
		for name, call := range transfersOf(w) {
			t.is(call([]int32{7}, rank, 0), target, name, words)
		}
		for name, call := range waitsOf(w, 0) {
			t.is(call(t.ctx, rank), target, name, words)
		}
	}
	for _, call := range []func(context.Context) error{w.FlushAll, w.Fence, w.Close} {
		t.is(call(t.ctx), target, words)
	}
	part, reached := w.Shared(0)
	require.Equal(t, []any{[]int32(nil), []int32(nil), false}, []any{w.Local(), part, reached})
}

// usedWindow returns a window on which each rank has done an operation on both.
func usedWindow(t *T, kind windowKind) *mpi.Window[int32] {
	w := openWindow[int32](t, kind, 1)
	for rank := range 2 {
		fetchAndOp(t, w, 1, rank, 0, mpi.AtomicSum)
	}
	return w
}

func windowRefusesEverythingOnceClosed(ctx context.Context, t *T, kind windowKind) {
	w := usedWindow(t, kind)
	t.ok(w.Close(ctx))
	t.refusesEverything(w, mpi.ErrInvalid, "closed")
	t.refusesEverything(nil, mpi.ErrInvalid, "nil")
	t.refusesEverything(new(mpi.Window[int32]), mpi.ErrInvalid, "NewWindow")
}

func windowEndsWithItsJob(ctx context.Context, t *T, world *mpi.Comm) {
	windows := []*mpi.Window[int32]{usedWindow(t, allocated), usedWindow(t, lent)}
	t.ok(t.close())
	for _, w := range windows {
		t.refusesEverything(w, mpi.ErrClosed, "")
	}
	t.is(errOf(mpi.NewWindow[int32](ctx, world, 1)), mpi.ErrClosed)
}

func windowHoldsAnyTypeWithoutPointers(_ context.Context, t *T, kind windowKind) {
	type particle struct {
		Position [3]float32
		Kind     byte
	}
	checkElement(t, kind, particle{[3]float32{1, 2, 3}, 4})
	checkElement(t, kind, [3]byte{1, 2, 3})
	checkElement(t, kind, struct{}{})
}

func checkElement[E any](t *T, kind windowKind, v E) {
	w, want := openWindow[E](t, kind, 3), make([]E, 3)
	want[1] = v
	t.ok(w.Put(want[1:2], 1-t.world.Rank(), 1))
	t.is(w.Put(want, 0, 1), mpi.ErrInvalid)
	t.ok(w.Fence(t.ctx))
	require.Equal(t, want, w.Local())
	t.ok(w.Close(t.ctx))
}

// Rank 1 differs from the others each time. The communicator still works afterwards.
func windowThatOneRankCannotMakeFailsOnAll(ctx context.Context, t *T, world *mpi.Comm) {
	for _, c := range []struct {
		odd    func() error
		target error
		words  string
	}{
		{func() error { return errOf(mpi.NewWindow[float64](ctx, world, 1)) }, mpi.ErrInvalid, "another type"},
		{func() error { return errOf(mpi.NewWindow[int32](ctx, world, 2)) }, mpi.ErrInvalid, "another type"},
		{func() error { return errOf(mpi.NewWindow[[1]int64](ctx, world, 1)) }, mpi.ErrInvalid, "another type"},
		{func() error { return errOf(mpi.NewWindow[*int64](ctx, world, 1)) }, mpi.ErrInvalid, "pointer"},
		{func() error { return errOf(mpi.WindowOver(ctx, world, []string{""})) }, mpi.ErrInvalid, "pointer"},
		{func() error { return errOf(mpi.NewWindow[int64](ctx, world, -1)) }, mpi.ErrInvalid, "negative"},
		{func() error { return errOf(mpi.WindowOver(ctx, world, []int64{0})) }, mpi.ErrInvalid, "WindowOver"},
		{func() error { return errOf(mpi.NewWindow[int64](ctx, world, math.MaxInt)) }, mpi.ErrNoBuffer, ""},
		{func() error { return errOf(mpi.NewWindow[int64](ctx, world, 1<<41)) }, mpi.ErrNoBuffer, "memory"},
	} {
		if world.Rank() == 1 {
			t.is(c.odd(), c.target, c.words)
		} else {
			t.is(errOf(mpi.NewWindow[int64](ctx, world, 1)), c.target, c.words)
		}
	}
	t.is(errOf(mpi.NewWindow[int64](ctx, nil, 1)), mpi.ErrInvalid)
	t.is(errOf(mpi.NewWindow[int64](nil, world, 1)), mpi.ErrInvalid) //nolint:staticcheck // The nil is the test.
	t.ok(openWindow[int64](t, allocated, 1).Close(ctx))
}
