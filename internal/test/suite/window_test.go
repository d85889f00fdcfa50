package suite_test

import (
	"context"
	"slices"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

var windowScenarios = slices.Concat([]scenario{
	onWindows("PartsMayDifferInLength", 3, windowPartsMayDifferInLength),
	onWindows("PutsAndGetsOfEverySize", 3, windowPutsAndGetsOfEverySize),
	onWindows("TakesMoreOperationsThanMayBeInFlight", 2, windowTakesMoreOperationsThanMayBeInFlight),
	onWindows("ViewsHonorBothLayouts", 2, windowViewsHonorBothLayouts),
	onWindows("NoticesFollowTheirData", 3, windowNoticesFollowTheirData),
	onWindows("CloseCompletesOperations", 2, windowCloseCompletesOperations),
	{name: "WindowTargetNeedNotCallAnything", ranks: 2, run: windowTargetNeedNotCallAnything, own: settings{}, only: config.unforced},
	windowHistoryScenario,
}, windowAtomicScenarios, windowLockScenarios, windowMisuseScenarios, windowCloseScenarios, windowCostScenarios)

// A windowKind is one of the two ways to make a window. On one host, the ranks reach an allocated
// one by loads and stores, and a lent one by packets.
type windowKind string

const (
	allocated windowKind = "NewWindow"
	lent      windowKind = "WindowOver"
)

// onWindows returns a scenario that runs once for each kind of window. Of the forced protocols,
// eager is left out, as it changes nothing for windows.
func onWindows(name string, ranks int, run func(ctx context.Context, t *T, kind windowKind)) scenario {
	return scenario{
		name: "Window" + name, ranks: ranks, only: func(c config) bool { return c.protocol != eager },
		run: func(ctx context.Context, t *T, _ *mpi.Comm) {
			for _, kind := range t.windowKinds() {
				t.at("%s", kind)
				run(ctx, t, kind)
			}
		},
	}
}

// windowKinds leaves out a kind where it would only repeat the other. Over a network both go by packets.
func (c config) windowKinds() []windowKind {
	switch {
	case c.local() || c.twoHosts() && c.unforced():
		return []windowKind{allocated, lent}
	case c.protocol == read:
		return []windowKind{lent}
	}
	return []windowKind{allocated}
}

// rounds shrinks a number of round trips wherever the protocol is forced, which does not change them.
func (c config) rounds(n int) int {
	if c.unforced() {
		return count(n)
	}
	return count(n / 10)
}

func openWindow[E any](t *T, kind windowKind, n int) (w *mpi.Window[E]) {
	var err error
	if kind == lent {
		w, err = mpi.WindowOver(t.ctx, t.world, make([]E, n))
	} else {
		w, err = mpi.NewWindow[E](t.ctx, t.world, n)
	}
	t.ok(err)
	return w
}

// sharesMemoryWith reports whether a rank is known to share memory with this one, or known not to.
func (t *T) sharesMemoryWith(rank int) (shares, known bool) {
	switch {
	case rank == t.world.Rank() || t.local():
		return true, true
	case t.twoHosts():
		return t.host(rank) == t.host(t.world.Rank()), true
	}
	return false, !isLaunched()
}

func windowPartsMayDifferInLength(ctx context.Context, t *T, kind windowKind) {
	lengths, me := []int{2, 0, 3}, t.world.Rank()
	w := openWindow[int32](t, kind, lengths[me])
	require.Equal(t, make([]int32, lengths[me]), w.Local())
	for i := range w.Local() {
		w.Local()[i] = int32(10*me + i)
	}
	t.ok(w.Fence(ctx))
	for rank, want := range [][]int32{{0, 1}, {}, {20, 21, 22}} {
		require.Equal(t, len(want), w.Len(rank))
		part, reached := w.Shared(rank)
		if shares, known := t.sharesMemoryWith(rank); known {
			require.Equal(t, rank == me || shares && kind == allocated, reached, "Shared(%d)", rank)
		}
		if reached {
			require.Equal(t, want, part)
			require.Equal(t, len(want), cap(part))
		}
		got := make([]int32, len(want))
		t.ok(w.Get(got, rank, 0))
		t.ok(w.Flush(ctx, rank))
		require.Equal(t, want, got)
	}
	t.is(w.Put([]int32{7}, 1, 0), mpi.ErrInvalid, "rank 1", "has 0")
	t.ok(w.Close(ctx))
}

// Each rank puts to the next and gets from the one after that, between guard bytes.
func windowPutsAndGetsOfEverySize(ctx context.Context, t *T, kind windowKind) {
	const guard = 3
	sizes := []int{0, 1, 8, 63, 64, 2937, 4096, 8192, 16<<10 - 1, 16 << 10, 65537, 256 << 10, large(3<<20 + 5)}
	me, n := t.world.Rank(), t.world.Size()
	w := openWindow[byte](t, kind, slices.Max(sizes)+2*guard)
	for _, size := range sizes {
		t.at("%s, %d bytes", kind, size)
		part := w.Local()[:size+2*guard]
		overwrite(part)
		t.ok(w.Fence(ctx))
		out := slices.Clone(payload(me+size, size))
		t.ok(w.Put(out, (me+1)%n, guard))
		t.ok(w.Flush(ctx, (me+1)%n))
		overwrite(out)
		t.barrier()
		t.same(slices.Concat(blank(guard), payload((me+n-1)%n+size, size), blank(guard)), part)

		in := blank(size + 2*guard)
		t.ok(w.Get(in[guard:][:size], (me+2)%n, guard))
		t.ok(w.Fence(ctx))
		t.same(slices.Concat(blank(guard), payload((me+1)%n+size, size), blank(guard)), in)
	}
	t.ok(w.Close(ctx))
}

// The slices lie in the part itself, and overlap the elements that they go to.
func windowCopiesWithinItsOwnPart(ctx context.Context, t *T, kind windowKind) {
	for _, size := range []int{100, large(3 << 20)} {
		w := openWindow[byte](t, kind, size+40)
		part := w.Local()
		copy(part, payload(0, size))
		t.ok(w.Put(part[:size], 0, 40))
		t.ok(w.Flush(ctx, 0))
		t.ok(w.Get(part[1:][:size], 0, 40))
		t.ok(w.Flush(ctx, 0))
		t.same(payload(0, size), part[1:][:size])
		t.ok(w.Close(ctx))
	}
}

// Both ranks flood each other at once, with operations that need a reply and ones that do not.
func windowTakesMoreOperationsThanMayBeInFlight(ctx context.Context, t *T, kind windowKind) {
	const n = 5000
	me, other := t.world.Rank(), 1-t.world.Rank()
	w := openWindow[byte](t, kind, 2*n)
	copy(w.Local(), payload(me, n))
	t.ok(w.Fence(ctx))
	in, out := make([]byte, n), payload(2+me, n)
	inParallel(2, func(half int) {
		for i := half; i < n; i += 2 {
			t.ok(w.Get(in[i:i+1], other, i))
			t.ok(w.Put(out[i:i+1], other, n+i))
		}
	})
	t.ok(w.Fence(ctx))
	t.same(payload(other, n), in)
	t.same(payload(2+other, n), w.Local()[n:])
	t.ok(w.Close(ctx))
}

// Rank 0 puts every third block of its slice into every other block of rank 1's part, backwards.
func windowViewsHonorBothLayouts(ctx context.Context, t *T, kind windowKind) {
	for _, shape := range []struct{ blocks, length int }{{1, 1}, {300, 3}, {3, 9000}} {
		t.at("%s, %+v", kind, shape)
		blocks, length, element := shape.blocks, shape.length, datatype.Of[int64]()
		here, there := datatype.Vector(blocks, length, 3*length, element), datatype.Vector(blocks, length, -2*length, element)
		last := 2 * length * (blocks - 1)
		src, wantPart, wantBack := make([]int64, 3*length*blocks), make([]int64, last+length), make([]int64, 3*length*blocks)
		for i := range src {
			if src[i] = int64(i + 1); i/length%3 == 0 {
				wantPart[last-i/length/3*2*length+i%length], wantBack[i] = src[i], src[i]
			}
		}
		w := openWindow[int64](t, kind, len(wantPart))
		if t.world.Rank() == 0 {
			t.ok(w.PutView(mpi.View(src, here, 1), 1, last, there, 1))
		}
		t.ok(w.Fence(ctx))
		if t.world.Rank() == 1 {
			require.Equal(t, wantPart, w.Local())
		}
		back, packed := make([]int64, len(src)), make([]int64, blocks*length)
		t.ok(w.GetView(mpi.View(back, here, 1), 1, last, there, 1))
		t.ok(w.GetView(mpi.Slice(packed), 1, last, there, 1))
		t.ok(w.FlushAll(ctx))
		require.Equal(t, wantBack, back)
		require.Equal(t, slices.DeleteFunc(wantBack, func(v int64) bool { return v == 0 }), packed)
		t.ok(w.Close(ctx))
	}
}

// Two producers fill slots of rank 0 with no flush, and an empty notice back frees them.
func windowNoticesFollowTheirData(ctx context.Context, t *T, kind windowKind) {
	sizes, me := []int{8, 0, 70000, 1000}, t.world.Rank()
	slot := slices.Max(sizes)
	at := func(producer, i int) int { return ((producer-1)*len(sizes) + i) * slot }
	w := openWindow[byte](t, kind, at(3, 0))
	for round := range t.rounds(50) {
		if me != 0 {
			if round == 1 {
				pause() // The consumer falls asleep.
			}
			for i, size := range sizes {
				t.ok(w.PutNotify(payload(round+me+i, size), 0, at(me, i)))
			}
			t.ok(w.WaitNotify(ctx, 0))
			continue
		}
		inParallel(2, func(p int) {
			for i, size := range sizes {
				t.ok(w.WaitNotify(ctx, p+1))
				t.same(payload(round+p+1+i, size), w.Local()[at(p+1, i):][:size])
			}
			t.ok(w.PutNotify(nil, p+1, 0))
		})
	}
	t.ok(w.Close(ctx))
}

func windowCloseCompletesOperations(ctx context.Context, t *T, kind windowKind) {
	const size = 300000
	me, other := t.world.Rank(), 1-t.world.Rank()
	w := openWindow[byte](t, kind, 2*size)
	part, in := w.Local(), make([]byte, size)
	copy(part, payload(me, size))
	t.ok(w.Fence(ctx))
	t.ok(w.Get(in, other, 0))
	t.ok(w.Put(payload(2+me, size), other, size))
	t.ok(w.Close(ctx))
	t.same(payload(other, size), in)
	if kind == lent {
		t.same(payload(2+other, size), part[size:])
	}
	require.Nil(t, w.Local())
	t.barrier()
	overwrite(part) // An old slice must not fault.
}

// Rank 1 waits on a channel, and so calls nothing, until rank 0 has done with its part.
func windowTargetNeedNotCallAnything(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 300000
	for _, kind := range t.windowKinds() {
		w := openWindow[byte](t, kind, size+1)
		if t.barrier(); world.Rank() == 1 {
			select {
			case <-t.sideChannel:
			case <-ctx.Done():
			}
		} else {
			pause() // The target's link falls asleep.
			in := make([]byte, size)
			t.ok(w.Lock(ctx, 1))
			t.ok(w.Put(payload(0, size), 1, 1))
			t.ok(w.Unlock(ctx, 1))
			t.ok(w.Get(in, 1, 1))
			require.Zero(t, fetchAndOp(t, w, 1, 1, 0, mpi.AtomicSum))
			t.ok(w.Flush(ctx, 1))
			t.same(payload(0, size), in)
			t.sideChannel <- struct{}{}
		}
		t.ok(w.Close(ctx))
	}
}
