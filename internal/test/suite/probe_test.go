package suite_test

import (
	"context"
	"runtime"
	"slices"
	"sync/atomic"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var probeScenarios = []scenario{
	{name: "ProbeReportsTheWholeLength", ranks: 2, run: probeReportsTheWholeLength},
	{name: "AProbeSkipsWhatAReceiveTakes", ranks: 2, run: aProbeSkipsWhatAReceiveTakes},
	{name: "MprobeTakesTheMessage", ranks: 2, run: mprobeTakesTheMessage},
	{name: "RecvSliceIsSafeFromManyGoroutines", ranks: 3, run: recvSliceIsSafeFromManyGoroutines},
	{name: "RecvAppendReusesItsSlice", ranks: 2, run: recvAppendReusesItsSlice},
	{name: "RecvSliceOfAPartElementIsTruncated", ranks: 2, run: recvSliceOfAPartElementIsTruncated},
	{name: "RecvSliceHasALimit", ranks: 2, run: recvSliceHasALimit, own: settings{"MAX_ALLOC": "100000"}},
	{name: "ProbingAloneMakesProgressOnOneThread", ranks: 2, run: probingAloneMakesProgress},
}

func probeReportsTheWholeLength(_ context.Context, t *T, world *mpi.Comm) {
	for tag, size := range []int{1, 100 << 10, large(16 << 20)} {
		if world.Rank() == 0 {
			t.send(1, tag, tag, size)
			continue
		}
		for range 2 {
			status := t.probe(mpi.AnySource, mpi.AnyTag)
			t.status(status, 0, tag, size)
			require.Equal(t, size/4, mpi.Count[int32](status))
		}
		status, found, err := world.Iprobe(0, tag)
		t.ok(err)
		require.True(t, found)
		t.status(status, 0, tag, size)
		t.expect(0, tag, tag, size)
	}
}

func aProbeSkipsWhatAReceiveTakes(_ context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		t.barrier()
		pause()
		t.send(1, 0, 1, 10)
		t.send(1, 0, 2, 20)
		return
	}
	r := world.Irecv(mpi.Slice(blank(20)), mpi.AnySource, 0)
	t.barrier()
	inParallel(3, func(int) { t.status(t.probe(0, mpi.AnyTag), 0, 0, 20) })
	t.status(t.wait(r), 0, 0, 10)
	t.expect(0, 0, 2, 20)
}

func mprobeTakesTheMessage(ctx context.Context, t *T, world *mpi.Comm) {
	sizes := []int{8, 50000, 0, 2 << 20, 100}
	if world.Rank() == 0 {
		var reqs []mpi.Request
		for i, size := range sizes {
			reqs = append(reqs, modes[i%2].isend(world, mpi.Slice(payload(i, size)), 1, 6))
		}
		t.ok(mpi.WaitAll(ctx, reqs...))
		return
	}
	messages := make([]mpi.Message, len(sizes))
	for i, size := range sizes {
		var err error
		if i%2 == 0 {
			messages[i], err = world.Mprobe(ctx, mpi.AnySource, mpi.AnyTag)
		} else {
			t.until(func() (found bool) {
				messages[i], found, err = world.Improbe(0, 6)
				return found || err != nil
			})
		}
		t.ok(err)
		t.status(messages[i].Status(), 0, 6, size)
	}
	t.nothingWaits()
	for i, m := range slices.Backward(messages) {
		in := blank(sizes[i])
		t.status(t.wait(m.Irecv(mpi.Slice(in))), 0, 6, sizes[i])
		t.same(payload(i, sizes[i]), in)
		t.status(m.Status(), 0, 6, sizes[i])
	}
}

func recvSliceIsSafeFromManyGoroutines(ctx context.Context, t *T, world *mpi.Comm) {
	sizes, rng := make([]int, count(2000)), seeded(3)
	for i := range sizes {
		sizes[i] = rng.IntN(1 + 256<<10>>rng.IntN(12))
	}
	if world.Rank() != 0 {
		for tag := world.Rank() - 1; tag < len(sizes); tag += 2 {
			t.send(0, tag, tag, sizes[tag])
		}
		return
	}
	var claimed atomic.Int64
	seen := make([]atomic.Bool, len(sizes))
	inParallel(8, func(int) {
		for claimed.Add(1) <= int64(len(sizes)) {
			got, status, err := mpi.RecvSlice[byte](ctx, world, mpi.AnySource, mpi.AnyTag)
			t.ok(err)
			t.status(status, 1+status.Tag%2, status.Tag, sizes[status.Tag])
			t.same(payload(status.Tag, sizes[status.Tag]), got)
			require.False(t, seen[status.Tag].Swap(true), "tag %d came twice", status.Tag)
		}
	})
}

func recvAppendReusesItsSlice(ctx context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		for _, out := range [][]int32{{2, 3}, {}, {4, 5, 6}} {
			t.ok(world.Send(ctx, mpi.Slice(out), 1, 0))
		}
		return
	}
	memory := []int32{1, -1, -1, -1}
	got := memory[:1]
	for _, want := range [][]int32{{1, 2, 3}, {1, 2, 3}, {1, 2, 3, 4, 5, 6}} {
		before := len(got)
		var status mpi.Status
		var err error
		got, status, err = mpi.RecvAppend(ctx, world, got, 0, 0)
		t.ok(err)
		require.Equal(t, want, got)
		require.Equal(t, len(got)-before, mpi.Count[int32](status))
	}
	require.Equal(t, []int32{1, 2, 3, -1}, memory)
}

func recvSliceOfAPartElementIsTruncated(ctx context.Context, t *T, world *mpi.Comm) {
	for _, size := range []int{10, 7, 200003} {
		if world.Rank() == 0 {
			t.ok(world.Ssend(ctx, mpi.Slice(payload(0, size)), 1, 0))
			continue
		}
		_, status, err := mpi.RecvSlice[int64](ctx, world, 0, 0)
		t.is(err, mpi.ErrTruncated, size)
		t.status(status, 0, 0, size)
	}
}

// The message that was refused is left for a receive with a buffer.
func recvSliceHasALimit(ctx context.Context, t *T, world *mpi.Comm) {
	const limit = 100000
	if world.Rank() == 0 {
		t.send(1, 0, 0, limit)
		t.send(1, 1, 1, limit+1)
		t.send(1, 2, 2, 8)
		return
	}
	got, _, err := mpi.RecvSlice[byte](ctx, world, 0, 0)
	t.ok(err)
	t.same(payload(0, limit), got)
	got, _, err = mpi.RecvSlice[byte](ctx, world, 0, 1)
	t.is(err, mpi.ErrNoBuffer, "MAX_ALLOC", limit+1)
	require.Empty(t, got)
	t.expect(0, 1, 1, limit+1)
	t.expect(0, 2, 2, 8)
}

func probingAloneMakesProgress(ctx context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	}
	for variant := range 4 {
		src, matched := variant%2, variant >= 2
		t.barrier()
		var sent mpi.Request
		if world.Rank() == src {
			sent = world.Isend(mpi.Slice(payload(1, 8)), 0, 0)
		}
		var m mpi.Message
		for found := world.Rank() != 0; !found; {
			var err error
			if matched {
				m, found, err = world.Improbe(src, 0)
			} else {
				_, found, err = world.Iprobe(src, 0)
			}
			t.ok(err)
			t.ok(ctx.Err())
		}
		if world.Rank() == 0 && matched {
			t.status(t.wait(m.Irecv(mpi.Slice(blank(8)))), src, 0, 8)
		} else if world.Rank() == 0 {
			t.expect(src, 0, 1, 8)
		}
		t.wait(sent)
	}
}
