package suite_test

import (
	"context"
	"crypto/subtle"

	"github.com/weft-hpc/weft/mpi"
)

var collectiveScenarios = []scenario{
	{name: "CollectivesGoOnBesideMessages", ranks: 4, run: collectivesGoOnBesideMessages},
	{name: "CollectivesCarryShortAndLongData", ranks: 4, run: collectivesCarryShortAndLongData, only: config.unforced},
}

func collectivesCarryShortAndLongData(ctx context.Context, t *T, world *mpi.Comm) {
	me, n := world.Rank(), world.Size()
	for root, size := range []int{8, 300000} {
		t.at("%d bytes", size)
		mine, all, got, sum := payload(me, size), blank(n*size), blank(size), make([]byte, size)
		t.ok(mpi.Allgather(ctx, world, all, mine))
		for rank := range n {
			t.same(payload(rank, size), all[rank*size:][:size])
			subtle.XORBytes(sum, sum, payload(rank, size))
		}
		t.ok(mpi.Allreduce(ctx, world, got, mine, mpi.Xor))
		t.same(sum, got)
		copy(got, mine)
		t.ok(world.Bcast(ctx, mpi.Slice(got), root))
		t.same(payload(root, size), got)
	}
}

// Two queues of collectives and the program's own messages use the links at once.
func collectivesGoOnBesideMessages(ctx context.Context, t *T, world *mpi.Comm) {
	me, n := world.Rank(), world.Size()
	below, above := (me+n-1)%n, (me+1)%n
	ring, err := world.Neighborhood(ctx, []int{below}, []int{above})
	t.ok(err)
	for _, size := range []int{8, 20000, 300000} {
		in, halo, word := blank(n*size), blank(size), blank(8)
		dst, src := make([]mpi.Buffer, n), make([]mpi.Buffer, n)
		for rank := range n {
			dst[rank], src[rank] = mpi.Slice(in[rank*size:][:size]), mpi.Slice(payload(me*n+rank, size))
		}
		requests := []mpi.Request{
			world.Ialltoallw(dst, src), ring.Iexchange([]mpi.Buffer{mpi.Slice(halo)}, []mpi.Buffer{mpi.Slice(payload(me, size))}),
		}
		t.ok(errOf(world.Sendrecv(ctx, mpi.Slice(payload(me, 8)), above, 0, mpi.Slice(word), mpi.AnySource, mpi.AnyTag)))
		t.barrier()
		t.ok(mpi.WaitAll(ctx, requests...))
		t.same(payload(below, 8), word)
		t.same(payload(below, size), halo)
		for rank := range n {
			t.same(payload(rank*n+me, size), in[rank*size:][:size])
		}
	}
}
