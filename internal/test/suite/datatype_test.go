package suite_test

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

var datatypeScenarios = []scenario{
	{name: "ARankSendsItselfBetweenLayouts", ranks: 1, run: aRankSendsItselfBetweenLayouts},
	{name: "ANegativeStrideReverses", ranks: 2, run: aNegativeStrideReverses},
	{name: "EmptyBlocksTakeNoRoom", ranks: 2, run: emptyBlocksTakeNoRoom},
	{name: "AResizedExtentSurvivesNesting", ranks: 2, run: aResizedExtentSurvivesNesting},
	{name: "AShortMessageFillsTheFirstPlaces", ranks: 2, run: aShortMessageFillsTheFirstPlaces},
	{name: "BlocksOfThreeArriveInFives", ranks: 2, run: blocksOfThreeArriveInFives(1 << 20)},
	{name: "OnlyTheSelectedBytesAreLent", ranks: 2, run: onlyTheSelectedBytesAreLent},
}

var int32s = datatype.Of[int32]()

// sequence returns 1, 2, ... n.
func sequence[E int32 | int64 | float64](n int) []E {
	s := make([]E, n)
	for i := range s {
		s[i] = E(i + 1)
	}
	return s
}

// pass sends out from rank 0 into in on rank 1, and reports whether this is rank 1.
func (t *T) pass(out, in mpi.Buffer) bool {
	if t.world.Rank() == 0 {
		t.ok(t.world.Send(t.ctx, out, 1, 0))
		return false
	}
	status, err := t.world.Recv(t.ctx, in, 0, 0)
	t.ok(err)
	t.status(status, 0, 0, out.Size())
	return true
}

func (t *T) bounds(typ *datatype.Type, size, lb, extent int) {
	t.ok(typ.Err())
	gotLB, gotExtent := typ.Extent()
	require.Equal(t, [3]int{size, lb, extent}, [3]int{typ.Size(), gotLB, gotExtent}, "size, lower bound and extent")
}

func aRankSendsItselfBetweenLayouts(ctx context.Context, t *T, world *mpi.Comm) {
	elem, me := datatype.Of[int64](), world.Rank()
	for _, n := range []int{1, count(1 << 20)} {
		out, in, want := sequence[int64](2*n), make([]int64, 3*n), make([]int64, 3*n)
		for i := range n {
			want[3*i] = out[2*i]
		}
		status, err := world.Sendrecv(ctx,
			mpi.View(out, datatype.Vector(n, 1, 2, elem), 1), me, 0,
			mpi.View(in, datatype.Vector(n, 1, 3, elem), 1), me, 0)
		t.ok(err)
		t.status(status, me, 0, 8*n)
		require.True(t, slices.Equal(want, in), "%d elements", n)
	}
}

func TestAJobWithNoLauncherReachesItself(t *testing.T) {
	own, err := mpi.Init(t.Context())
	require.NoError(t, err)
	require.Equal(t, 1, own.World().Size())
	j := &job{worlds: []*mpi.Comm{own.World()}}
	j.each(t, aRankSendsItselfBetweenLayouts)
	j.close(t)
}

func aNegativeStrideReverses(ctx context.Context, t *T, world *mpi.Comm) {
	backward, out, in := datatype.Vector(64, 1, -1, int32s), sequence[int32](64), make([]int32, 64)
	t.bounds(backward, 256, -252, 256)
	t.is(world.Send(ctx, mpi.ViewAt(out, 62, backward, 1), 1, 0), mpi.ErrInvalid)
	if t.pass(mpi.ViewAt(out, 63, backward, 1), mpi.Slice(in)) {
		slices.Reverse(in)
		require.Equal(t, out, in)
	}
}

func emptyBlocksTakeNoRoom(_ context.Context, t *T, _ *mpi.Comm) {
	out, in := sequence[int32](3), make([]int32, 3)
	for _, empty := range []*datatype.Type{datatype.Indexed([]int{0}, []int{0}, int32s), datatype.Vector(0, 1, 1, int32s)} {
		t.bounds(empty, 0, 0, 0)
		t.pass(mpi.View(out, empty, 1), mpi.Slice(in))
		require.Equal(t, []int32{0, 0, 0}, in)
	}
	sparse := datatype.Indexed([]int{0, 2, 0}, []int{-9, 1, 50}, int32s)
	t.bounds(sparse, 8, 4, 8)
	if t.pass(mpi.View(out, sparse, 1), mpi.View(in, sparse, 1)) {
		require.Equal(t, []int32{0, 2, 3}, in)
	}
}

func aResizedExtentSurvivesNesting(_ context.Context, t *T, _ *mpi.Comm) {
	typ, out, in := datatype.Contiguous(1, datatype.Resized(int32s, 0, 6)), payload(0, 16), blank(12)
	t.bounds(typ, 4, 0, 6)
	if t.pass(mpi.View(out, typ, 3), mpi.Slice(in)) {
		t.same(slices.Concat(out[0:4], out[6:10], out[12:16]), in)
	}
}

func aShortMessageFillsTheFirstPlaces(_ context.Context, t *T, _ *mpi.Comm) {
	in := make([]int32, 15)
	if t.pass(mpi.Slice(sequence[int32](7)), mpi.View(in, datatype.Vector(2, 2, 3, int32s), 3)) {
		require.Equal(t, []int32{1, 2, 0, 3, 4, 5, 6, 0, 7, 0, 0, 0, 0, 0, 0}, in)
	}
}

func blocksOfThreeArriveInFives(size int) body {
	return func(_ context.Context, t *T, world *mpi.Comm) {
		elem, n := datatype.Of[float64](), (size/8+14)/15*15
		out, in, want := sequence[float64](n/3*4), make([]float64, n/5*7), make([]float64, n/5*7)
		for i := range n {
			want[i/5*7+i%5] = out[i/3*4+i%3]
		}
		for _, receiverFirst := range bothWays {
			var r mpi.Request
			clear(in)
			t.startInOrder(receiverFirst, world.Rank() == 0, func() {
				if world.Rank() == 0 {
					r = world.Isend(mpi.View(out, datatype.Vector(n/3, 3, 4, elem), 1), 1, 0)
				} else {
					r = world.Irecv(mpi.View(in, datatype.Vector(n/5, 5, 7, elem), 1), 0, 0)
				}
			})
			t.wait(r)
			require.True(t, world.Rank() == 0 || slices.Equal(want, in), "receiver first %v", receiverFirst)
		}
	}
}

// The ends of the fragments fall on every place within an element and a block. Messages
// are cut and put together above the links, so only the memory link gets every size.
func TestFragmentsMayEndAnywhere(t *testing.T) {
	for _, transport := range transports() {
		fragments := []int32{1, 7, 24, 8252}
		if transport == "memory" && !testing.Short() {
			fragments = append(sequence[int32](64), 8252)
		}
		for i, fragment := range fragments {
			c := config{transport, []protocol{eager, stream}[i%2]}
			size := min(1<<20, int(fragment)*c.bulkCount(10000))
			if transport == "memory" && !testing.Short() {
				size = 1 << 20
			}
			t.Run(fmt.Sprint(c, "/", fragment), func(t *testing.T) {
				runAlone(t, c, scenario{ranks: 2, run: blocksOfThreeArriveInFives(size), own: settings{"FRAGMENT": strconv.Itoa(int(fragment))}})
			})
		}
	}
}

// Two receives and the program share one slice, which the race detector watches.
func onlyTheSelectedBytesAreLent(ctx context.Context, t *T, world *mpi.Comm) {
	const n = 40000
	if world.Rank() == 0 {
		t.ok(mpi.WaitAll(ctx, world.Isend(mpi.Slice(sequence[int64](n)), 1, 0), world.Isend(mpi.Slice(sequence[int64](n)), 1, 0)))
		return
	}
	in, column := make([]int64, 3*n), datatype.Vector(n, 1, 3, datatype.Of[int64]())
	first, second := world.Irecv(mpi.ViewAt(in, 0, column, 1), 0, 0), world.Irecv(mpi.ViewAt(in, 2, column, 1), 0, 0)
	for i := range n {
		in[3*i+1] = int64(i + 1)
	}
	t.ok(mpi.WaitAll(ctx, first, second))
	for i, v := range in {
		if v != int64(i/3+1) {
			require.Failf(t, "wrong data", "element %d is %d", i, v)
		}
	}
}
