package suite_test

import (
	"context"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

var orderScenarios = []scenario{
	{name: "OrderHoldsAcrossModesAndSizes", ranks: 2, run: orderHoldsAcrossModesAndSizes},
	{name: "LibraryPacketsMatchNoReceive", ranks: 2, run: libraryPacketsMatchNoReceive},
	{name: "AFloodIsHeldBack", ranks: 2, run: aFloodIsHeldBack},
	{name: "TheLastSendCanBeReceivedFirst", ranks: 2, run: theLastSendCanBeReceivedFirst},
	{name: "TagsMatchOnlyThemselves", ranks: 2, run: tagsMatchOnlyThemselves},
	{name: "TheOldestReceiveThatFitsWins", ranks: 2, run: theOldestReceiveThatFitsWins},
	{name: "AnySourceKeepsEachSendersOrder", ranks: 4, run: anySourceKeepsEachSendersOrder},
	{name: "CommunicatorsDoNotMix", ranks: 2, run: communicatorsDoNotMix},
	{name: "EachGoroutineKeepsItsOrder", ranks: 2, run: eachGoroutineKeepsItsOrder},
	{name: "AllPairsExchangeAtOnce", ranks: 4, run: allPairsExchangeAtOnce},
}

func orderHoldsAcrossModesAndSizes(ctx context.Context, t *T, world *mpi.Comm) {
	sizes := []int{large(1 << 20), 8, 0, 70000, 64}
	reqs, in := make([]mpi.Request, count(500)), make([][]byte, count(500))
	for variant := range 4 {
		receiverFirst, src, tag := variant&1 == 0, 0, 7
		if variant&2 != 0 {
			src, tag = mpi.AnySource, mpi.AnyTag
		}
		t.at("receiver first %v, source %d", receiverFirst, src)
		t.startInOrder(receiverFirst, world.Rank() == 0, func() {
			for i := range reqs {
				size := sizes[i%len(sizes)]
				if world.Rank() == 0 {
					reqs[i] = modes[i%2].isend(world, mpi.Slice(payload(i+variant, size)), 1, 7)
					continue
				}
				if in[i] == nil {
					in[i] = make([]byte, size)
				}
				reqs[i] = world.Irecv(mpi.Slice(in[i]), src, tag)
			}
		})
		statuses := make([]mpi.Status, len(reqs))
		t.ok(mpi.WaitAllStatus(ctx, statuses, reqs...))
		for i := 0; i < len(reqs) && world.Rank() == 1; i++ {
			t.status(statuses[i], 0, 7, len(in[i]))
			t.same(payload(i+variant, len(in[i])), in[i])
		}
	}
}

func libraryPacketsMatchNoReceive(ctx context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 1 {
		t.expect(0, 5, 1, 8)
		t.barrier()
		t.barrier()
		t.send(0, 5, 2, 8)
		t.send(0, 5, 3, 8)
		return
	}
	first, second := blank(8), blank(8)
	wild, named := world.Irecv(mpi.Slice(first), mpi.AnySource, mpi.AnyTag), world.Irecv(mpi.Slice(second), 1, 5)
	t.ok(world.Ssend(ctx, mpi.Slice(payload(1, 8)), 1, 5))
	t.barrier()
	t.pending(wild, named)
	t.barrier()
	t.ok(mpi.WaitAll(ctx, wild, named))
	t.same(payload(2, 8), first)
	t.same(payload(3, 8), second)
}

func aFloodIsHeldBack(_ context.Context, t *T, world *mpi.Comm) {
	const size = 1024
	n := t.bulkCount(200000)
	if t.rendezvous() {
		n = min(n, 2*t.credit/size) // each costs a round trip, and this many are well past the credit
	}
	if world.Rank() == 0 {
		for i := range n {
			t.send(1, 0, i, size)
		}
		return
	}
	t.probe(0, 0)
	waiting := func() int { return world.Job().Stats().Unexpected }
	for before := -1; before < waiting(); time.Sleep(50 * time.Millisecond) {
		before = waiting()
	}
	require.LessOrEqual(t, waiting(), t.credit/size+2*sharedRanks, "messages beyond the credit")
	for i := range n {
		t.expect(0, 0, i, size)
	}
}

func theLastSendCanBeReceivedFirst(ctx context.Context, t *T, world *mpi.Comm) {
	const size = 1024
	n := max(t.bulkCount(20000), 3*defaultCredit/2/size)
	if world.Rank() == 0 {
		reqs := make([]mpi.Request, n)
		for tag := range reqs {
			reqs[tag] = world.Isend(mpi.Slice(payload(tag, size)), 1, tag)
		}
		t.ok(mpi.WaitAll(ctx, reqs...))
		return
	}
	t.expect(0, n-1, n-1, size)
	in, reqs := make([]byte, (n-1)*size), make([]mpi.Request, n-1)
	for tag := n - 2; tag >= 0; tag-- {
		reqs[tag] = world.Irecv(mpi.Slice(in[tag*size:][:size]), 0, tag)
	}
	t.ok(mpi.WaitAll(ctx, reqs...))
	for tag := range reqs {
		t.same(payload(tag, size), in[tag*size:][:size])
	}
}

func tagsMatchOnlyThemselves(ctx context.Context, t *T, world *mpi.Comm) {
	tags := []int{0, 32767, 32768, 65536, 1 << 30, mpi.MaxTag - 1, mpi.MaxTag}
	if world.Rank() == 0 {
		for _, tag := range []int{mpi.MaxTag + 1, -1, 1<<32 + 5} {
			t.is(world.Send(ctx, mpi.Slice(payload(0, 8)), 1, tag), mpi.ErrInvalid, "tag", tag)
		}
		for range 2 {
			var reqs []mpi.Request
			for i, tag := range tags {
				reqs = append(reqs, world.Isend(mpi.Slice(payload(i, 8)), 1, tag))
			}
			t.ok(mpi.WaitAll(ctx, reqs...))
		}
		return
	}
	five := world.Irecv(mpi.Slice(blank(8)), 0, 5)
	for i := len(tags) - 1; i >= 0; i-- {
		t.expect(0, tags[i], i, 8)
	}
	for _, tag := range tags {
		status, err := world.Recv(ctx, mpi.Slice(blank(8)), 0, mpi.AnyTag)
		t.ok(err)
		t.status(status, 0, tag, 8)
	}
	five.Cancel()
	t.is(errOf(five.Wait(ctx)), mpi.ErrCanceled)
}

func theOldestReceiveThatFitsWins(_ context.Context, t *T, world *mpi.Comm) {
	patterns := [][2]int{{0, 3}, {mpi.AnySource, 3}, {0, mpi.AnyTag}, {mpi.AnySource, mpi.AnyTag}}
	rng := seeded(1)
	for range count(20) {
		var reqs []mpi.Request
		t.startInOrder(true, world.Rank() == 0, func() {
			for i := range 12 {
				if p := patterns[rng.IntN(len(patterns))]; world.Rank() == 1 {
					reqs = append(reqs, world.Irecv(mpi.Slice(blank(12)), p[0], p[1]))
				} else {
					t.send(1, 3, 0, i)
				}
			}
		})
		for i, r := range reqs {
			t.status(t.wait(r), 0, 3, i)
		}
	}
}

func anySourceKeepsEachSendersOrder(ctx context.Context, t *T, world *mpi.Comm) {
	n, sizes := count(100), []int{8, 100000, 0, 3000}
	if world.Rank() != 0 {
		for i := range n {
			t.send(0, i, i+world.Rank(), sizes[i%len(sizes)])
		}
		return
	}
	next, in := make([]int, world.Size()), make([]byte, 100000)
	for range n * (world.Size() - 1) {
		status, err := world.Recv(ctx, mpi.Slice(in), mpi.AnySource, mpi.AnyTag)
		t.ok(err)
		i := next[status.Source]
		t.status(status, status.Source, i, sizes[i%len(sizes)])
		t.same(payload(i+status.Source, status.Bytes), in[:status.Bytes])
		next[status.Source]++
	}
}

func communicatorsDoNotMix(ctx context.Context, t *T, world *mpi.Comm) {
	dup, err := world.Dup(ctx)
	t.ok(err)
	if world.Rank() == 0 {
		onDup := dup.Isend(mpi.Slice(payload(1, 10)), 1, 0)
		t.barrier()
		t.barrier()
		t.send(1, 0, 2, 20)
		t.wait(onDup)
		return
	}
	t.barrier()
	t.nothingWaits()
	t.barrier()
	for i, comm := range []*mpi.Comm{world, dup} {
		status, err := comm.Recv(ctx, mpi.Slice(blank(20)), mpi.AnySource, mpi.AnyTag)
		t.ok(err)
		t.status(status, 0, 0, 20-10*i)
	}
}

func eachGoroutineKeepsItsOrder(_ context.Context, t *T, world *mpi.Comm) {
	const streams = 8
	other, sizes := 1-world.Rank(), []int{8, 300, 0, 70000, 5000}
	inParallel(2*streams, func(g int) {
		for i, tag := 0, g/2; i < count(60); i++ {
			if size := sizes[(i+tag)%len(sizes)]; g%2 == 0 {
				t.send(other, tag, i*streams+tag, size)
			} else {
				t.expect(other, tag, i*streams+tag, size)
			}
		}
	})
}

func allPairsExchangeAtOnce(ctx context.Context, t *T, world *mpi.Comm) {
	me, n := world.Rank(), world.Size()
	for _, size := range []int{0, 8, 5000, 70000, large(1 << 20)} {
		in := blank(n * size)
		var reqs []mpi.Request
		for peer := range n {
			reqs = append(reqs,
				world.Isend(mpi.Slice(payload(me*n+peer, size)), peer, 1),
				world.Irecv(mpi.Slice(in[peer*size:][:size]), peer, 1))
		}
		t.ok(mpi.WaitAll(ctx, reqs...))
		for peer := range n {
			t.same(payload(peer*n+me, size), in[peer*size:][:size])
		}
	}
}
