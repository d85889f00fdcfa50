package coll_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func buffersOver(s []int) []mpi.Buffer {
	buffers := make([]mpi.Buffer, len(s))
	for i := range s {
		buffers[i] = mpi.Value(&s[i])
	}
	return buffers
}

// The graph has repeated edges, loops, and a rank with no edge.
func TestANeighborhoodMatchesRepeatedEdgesInOrder(t *testing.T) {
	const size = 6
	mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
		random := rand.New(rand.NewPCG(38, 0))
		from, to, want, src := []int{mpi.ProcNull}, []int{}, []int{-1}, []int{}
		for edge := range 60 {
			a, b := random.IntN(size-1), random.IntN(size-1)
			if a == world.Rank() {
				to, src = append(to, b), append(src, edge)
			}
			if b == world.Rank() {
				from, want = append(from, a), append(want, edge)
			}
		}
		n, err := world.Neighborhood(ctx, from, to)
		clear(to)
		first, second := slices.Repeat([]int{-1}, len(want)), slices.Repeat([]int{-1}, len(want))
		request := n.Iexchange(buffersOver(first), buffersOver(src))
		err = errors.Join(err, world.Barrier(ctx), n.Exchange(ctx, buffersOver(second), buffersOver(src)), mpi.WaitAll(ctx, request))
		assert.Equal(t, [][]int{want, want}, [][]int{first, second})
		return err
	})
}

func TestAGridsNeighborhoodEndsAtItsEdges(t *testing.T) {
	mpitest.Run(t, 6, func(ctx context.Context, world *mpi.Comm) error {
		grid, gridErr := world.Grid([]int{2, 3, 1}, []bool{true, false, true})
		n, err := grid.Neighborhood(ctx)
		got, want, src := slices.Repeat([]int{-1}, 6), slices.Repeat([]int{-1}, 6), make([]int, 6)
		for side := range src {
			src[side] = 10*world.Rank() + side
			if _, neighbor, _ := grid.Shift(side/2, side%2*2-1); neighbor != mpi.ProcNull {
				want[side] = 10*neighbor + (side ^ 1)
			}
		}
		err = errors.Join(gridErr, err, n.Exchange(ctx, buffersOver(got), buffersOver(src)))
		assert.Equal(t, want, got)
		return err
	})
}

func TestAnEdgeThatOnlyOneRankNamesFailsOnEveryRank(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		lone := [][]int{nil, {2}, nil}[world.Rank()]
		assert.ErrorContains(t, second(world.Neighborhood(ctx, nil, lone)), "rank 1 names rank 2 in to 1 time(s)")
		assert.ErrorContains(t, second(world.Neighborhood(ctx, lone, nil)), "rank 1 names rank 2 in from 1 time(s)")
		return world.Barrier(ctx)
	})
}

func TestNeighborsThatDisagreeOnASizeAreTold(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		peer, size := []int{1 - world.Rank()}, 1+world.Rank()
		n, err := world.Neighborhood(ctx, peer, peer)
		assert.ErrorContains(t, n.Exchange(ctx, []mpi.Buffer{mpi.Slice(make([]int, size))}, []mpi.Buffer{mpi.Slice(make([]int, size))}), "this rank expects")
		return err
	})
}

// All ranks name rank 0, so the notices for it outgrow a step's first message.
func TestASparseExchangeCostsItsPartsAndTheLogarithmOfTheJob(t *testing.T) {
	const size, log = 128, 7
	mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
		me := world.Rank()
		got, err := mpi.AlltoallSparse(ctx, world, map[int][]int{0: {me}})
		assert.LessOrEqual(t, sent(world.Job()), 2*log+1)
		want := map[int][]int{}
		for rank := 0; me == 0 && rank < size; rank++ {
			want[rank] = []int{rank}
		}
		assert.Equal(t, want, got)
		return err
	})
}

// ranksIn returns the world's numbers for the ranks of c.
func ranksIn(world, c *mpi.Comm) (ranks []int) {
	for rank := range c.Size() {
		there, _ := c.RankIn(world, rank)
		ranks = append(ranks, there)
	}
	return ranks
}

func TestSubKeepsTheRanksThatDifferInTheNamedDimensions(t *testing.T) {
	mpitest.Run(t, 12, func(ctx context.Context, world *mpi.Comm) error {
		grid, err := world.Grid([]int{2, 3, 2}, nil)
		for _, c := range []struct{ keep, withRank9 []int }{
			{nil, []int{9}}, {[]int{1}, []int{7, 9, 11}}, {[]int{2, 0}, []int{2, 3, 8, 9}},
		} {
			sub, subErr := grid.Sub(ctx, c.keep...)
			if _, member := world.RankIn(sub, 9); assert.Equal(t, slices.Contains(c.withRank9, world.Rank()), member) && member {
				assert.Equal(t, c.withRank9, ranksIn(world, sub))
			}
			err = errors.Join(err, subErr, sub.Barrier(ctx))
		}
		assert.ErrorIs(t, second(grid.Sub(ctx, min(world.Rank(), 1))), mpi.ErrInvalid)
		return err
	})
}

// Overlapping subsets are made at once, beside a collective and a wildcard receive on their parent.
func TestSubsetInvolvesOnlyItsMembers(t *testing.T) {
	mpitest.Run(t, 6, func(ctx context.Context, world *mpi.Comm) error {
		wildcard, barrier := world.Irecv(mpi.Buffer{}, mpi.AnySource, mpi.AnyTag), world.Ibarrier()
		var making sync.WaitGroup
		for tag, ranks := range [][]int{{4, 0, 2, 1, 3}, {4, 2}, {4, 0, 2, 1, 3}, {1}} {
			if !slices.Contains(ranks, world.Rank()) {
				continue
			}
			making.Go(func() {
				c, err := world.Subset(ctx, ranks, tag)
				assert.Equal(t, ranks, ranksIn(world, c))
				sum, sumErr := mpi.AllreduceValue(ctx, c, tag, mpi.Sum)
				assert.Equal(t, tag*len(ranks), sum)
				assert.NoError(t, errors.Join(err, sumErr))
			})
		}
		making.Wait()
		wildcard.Cancel()
		assert.ErrorIs(t, mpi.WaitAll(ctx, wildcard), mpi.ErrCanceled)
		return mpi.WaitAll(ctx, barrier)
	})
}

func TestAMemberWithAnotherListIsTold(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		switch world.Rank() {
		case 0:
			return second(world.Subset(ctx, []int{0, 1}, 0))
		case 1:
			assert.ErrorContains(t, second(world.Subset(ctx, []int{0, 1, 2}, 0)), "disagree on the members")
		}
		return nil
	})
}

func TestBadListsAreNamedAndStartNothing(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		var none *mpi.Comm
		var noGrid *mpi.Grid
		var noNeighborhood *mpi.Neighborhood
		me, s := c.Rank(), make([]int, 4)
		a, b, pointers := buffersOver(s[:2]), buffersOver(s[2:]), mpi.Slice(make([]*int, 1))
		grid, gridErr := c.Grid([]int{2}, []bool{true})
		ring, err := grid.Neighborhood(ctx)
		for i, bad := range []struct {
			err  error
			want string
		}{
			{c.Alltoallw(ctx, a[:1], b), "dst has 1 buffers for 2 ranks"},
			{c.Alltoallw(ctx, a, []mpi.Buffer{b[0], pointers}), "src[1]"},
			{c.Alltoallw(ctx, a, make([]mpi.Buffer, 2)), "sends itself"},
			{c.Alltoallw(ctx, a, a), "overlap"},
			{c.Allgatherw(ctx, a, a[1-me]), "src overlaps dst"},
			{c.Allgatherw(ctx, a, mpi.Buffer{}), "src has 0 bytes"},
			{c.Gatherw(ctx, a, pointers, 0), "src"},
			{c.Gatherw(ctx, nil, b[0], me), "dst has 0 buffers"},
			{c.Scatterw(ctx, a[0], b, 2), "root 2"},
			{second(mpi.AlltoallSparse(ctx, c, map[int][]int{2: nil})), "a key of parts is 2"},
			{second(mpi.AlltoallSparse[string](ctx, c, nil)), "element type"},
			{second(c.Neighborhood(ctx, []int{0, -1}, nil)), "from[1] is -1"},
			{second(c.Neighborhood(ctx, nil, []int{mpi.AnySource})), "to[0]"},
			{second(none.Neighborhood(ctx, nil, nil)), "communicator is nil"},
			{second(noGrid.Neighborhood(ctx)), "grid"},
			{ring.Exchange(ctx, a, b[:1]), "src has 1 buffers for 2 neighbors"},
			{ring.Exchange(ctx, a, a), "overlap"},
			{noNeighborhood.Exchange(ctx, nil, nil), "Neighborhood is nil"},
			{mpi.WaitAll(ctx, new(mpi.Neighborhood).Iexchange(nil, nil)), "Neighborhood is nil"},
			{second(grid.Sub(ctx, 1)), "dimension 1 is outside"},
			{second(grid.Sub(ctx, 0, 0)), "twice"},
			{second(new(mpi.Grid).Sub(ctx)), "grid"},
			{second(c.Subset(ctx, []int{1 - me}, 0)), "does not have this rank"},
			{second(c.Subset(ctx, []int{me, me}, 0)), "twice"},
			{second(c.Subset(ctx, []int{me, 2}, 0)), "ranks[1] is 2"},
			{second(c.Subset(ctx, []int{me}, -1)), "tag -1"},
			{second(none.Subset(ctx, nil, 0)), "communicator is nil"},
		} {
			assert.ErrorIs(t, bad.err, mpi.ErrInvalid, i)
			assert.ErrorContains(t, bad.err, bad.want, i)
		}
		for i, member := range []bool{found(c.RankIn(none, 0)), found(none.RankIn(c, 0)), found(c.RankIn(c, 2)), found(c.RankIn(c, mpi.ProcNull))} {
			assert.False(t, member, i)
		}
		return errors.Join(gridErr, err, c.Barrier(ctx), ring.Exchange(ctx, a, b))
	})
}

func found(_ int, member bool) bool { return member }

func TestRevokeCoversTheNeighborhoodsOfACommunicator(t *testing.T) {
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		below, above := (world.Rank()+2)%3, (world.Rank()+1)%3
		ring, err := world.Neighborhood(ctx, []int{below, above}, []int{above, below})
		if err != nil {
			return err
		}
		if _, err := world.Agree(ctx, true); err != nil { // All have the ring.
			return err
		}
		if world.Rank() == 0 {
			world.Revoke()
		} else {
			assert.ErrorIs(t, ring.Exchange(ctx, make([]mpi.Buffer, 2), make([]mpi.Buffer, 2)), mpi.ErrRevoked)
		}
		_, err = world.Agree(ctx, true)
		return err
	})
}
