package coll_test

import (
	"context"
	"errors"
	"math"
	"runtime"
	"slices"
	"sync"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// members returns the world ranks of c, in its order.
func members(ctx context.Context, c *coll.Group, world member) ([]int, error) {
	all := make([]int, c.Comm().Size())
	return all, coll.Allgather(ctx, c, all, []int{world.rank})
}

// tryAllOn runs every collective once on a derived group.
func tryAllOn(ctx context.Context, c *coll.Group) error {
	return tryAll([]int{2})(ctx, member{Group: c, rank: c.Comm().Rank(), size: c.Comm().Size()})
}

func TestSplitOrdersByKeyThenRank(t *testing.T) {
	colors := []int{5, math.MaxInt, 5, -1, 5, math.MaxInt, 0, 5}
	keys := []int{1, math.MaxInt, 0, 0, 1, math.MinInt, 9, -3}
	want := map[int][]int{5: {7, 2, 0, 4}, math.MaxInt: {5, 1}, 0: {6}}
	job{size: len(colors), layout: inBlocks, limits: tinyLimits}.run(t, func(ctx context.Context, world member) error {
		color := colors[world.rank]
		c, err := coll.Split(ctx, world.Group, color, keys[world.rank])
		if err != nil || color < 0 {
			assert.Nil(t, c)
			return err
		}
		got, err := members(ctx, c, world)
		assert.Equal(t, want[color], got)
		assert.Equal(t, world.rank, got[c.Comm().Rank()])
		return errors.Join(err, tryAllOn(ctx, c))
	})
}

func TestSplitSharedFollowsHostsInTheParentsOrder(t *testing.T) {
	const size = 8
	for _, l := range layouts {
		job{size: size, layout: l, limits: tinyLimits}.run(t, func(ctx context.Context, world member) error {
			reversed, err := coll.Split(ctx, world.Group, 0, -world.rank)
			if err != nil {
				return err
			}
			shared, err := coll.SplitShared(ctx, reversed)
			if err != nil {
				return err
			}
			want := slices.DeleteFunc([]int{7, 6, 5, 4, 3, 2, 1, 0}, func(r int) bool { return l.host(r) != l.host(world.rank) })
			got, err := members(ctx, shared, world)
			assert.Equal(t, want, got)
			return errors.Join(err, tryAllOn(ctx, reversed))
		})
	}
}

// Each rank sends every communicator's index on it, with one tag, and receives in
// reverse with wildcards. A collective passes in between.
func TestTrafficNeverCrossesCommunicatorsMadeConcurrently(t *testing.T) {
	const parents, children = 4, 12
	mpitest.Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		comms := make([]*mpi.Comm, parents*children)
		var making sync.WaitGroup
		for p := range parents {
			parent, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			making.Go(func() {
				for i := p * children; i < (p+1)*children; i++ {
					switch i % 3 {
					case 0:
						comms[i], err = parent.Dup(ctx)
					case 1:
						comms[i], err = parent.Split(ctx, 0, -world.Rank())
					default:
						comms[i], err = comms[i-1].SplitShared(ctx)
					}
					assert.NoError(t, err)
				}
			})
		}
		making.Wait()
		comms = append(comms, world)
		for i, c := range comms {
			assert.NoError(t, c.Bsend(ctx, mpi.Value(&i), (c.Rank()+1)%3, 0))
			assert.NoError(t, c.Barrier(ctx))
		}
		for i, c := range slices.Backward(comms) {
			var got int
			status, err := c.Recv(ctx, mpi.Value(&got), mpi.AnySource, mpi.AnyTag)
			assert.NoError(t, err)
			assert.Equal(t, []int{i, (c.Rank() + 2) % 3}, []int{got, status.Source})
		}
		return nil
	})
}

func liveBytes() int {
	var m runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&m)
	return int(m.HeapAlloc)
}

// Every communicator carries a message and a nonblocking collective, and some enough
// collectives to get shared memory.
func TestCommunicatorsThatAreDroppedLeaveNothingBehind(t *testing.T) {
	count := orIfShort(100_000, 5_000)
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		before, goroutines, peer := liveBytes(), runtime.NumGoroutine(), 1-world.Rank()
		for i := range count {
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			var got int
			barrier := c.Ibarrier()
			_, err = c.Sendrecv(ctx, mpi.Value(&i), peer, 0, mpi.Value(&got), peer, 0)
			for n := 0; i%100 == 0 && n < 20; n++ {
				err = errors.Join(err, c.Barrier(ctx))
			}
			if err := errors.Join(err, mpi.WaitAll(ctx, barrier)); err != nil || got != i {
				return errors.Join(err, errWrong)
			}
		}
		// Shared memory is released by a cleanup, some time after a collection.
		assert.Eventually(t, func() bool { return liveBytes()-before < 1<<20+8*count && runtime.NumGoroutine() < goroutines+10 }, time.Minute, time.Millisecond)
		return nil
	})
}

func TestEveryIdIsUsedAndThenTheCallFailsOnEveryRank(t *testing.T) {
	const size, half, top = 3, math.MaxInt32, math.MaxUint32
	job{size: size, layout: oneHost, limits: tinyLimits}.run(t, func(ctx context.Context, m member) error {
		g, ids := m.Group, []uint32(nil)
		g.SkipIDs(half/size-3, half-3)
		for range 9 { // a chain, each from the last
			child, err := coll.Dup(ctx, g)
			if err != nil {
				return err
			}
			g, ids = child, append(ids, child.Comm().Context())
		}
		assert.Equal(t, []uint32{half - 6, half - 5, half - 7, half - 3, half - 2, half - 4, half, top - 3, half - 1}, ids,
			"the share of rank 2 ends before that of rank 0")
		split, splitErr := coll.Split(ctx, g, 0, 0)
		subset, subsetErr := coll.Subset(ctx, g, []int{2, 0, 1}, 0)
		dup, dupErr := coll.Dup(ctx, g)
		if err := errors.Join(splitErr, subsetErr, dupErr); err != nil {
			return err
		}
		for i, child := range []*coll.Group{split, subset, dup} {
			assert.EqualValues(t, top-2+i, child.Comm().Context())
			assert.NoError(t, coll.Barrier(ctx, child))
		}
		assert.ErrorIs(t, second(coll.Dup(ctx, g)), mpi.ErrNoBuffer)
		assert.ErrorIs(t, second(coll.Split(ctx, g, 0, 0)), mpi.ErrNoBuffer)
		assert.ErrorIs(t, second(coll.Subset(ctx, g, []int{0, 1, 2}, 0)), mpi.ErrNoBuffer)
		return coll.Barrier(ctx, g)
	})
}

func TestShrinkDoesNotKeepItsParentsMemory(t *testing.T) {
	job{size: 3, layout: oneHost, limits: tinyLimits}.run(t, func(ctx context.Context, m member) error {
		parent, err := coll.Dup(ctx, m.Group)
		if err != nil {
			return err
		}
		held := weak.Make(parent)
		child, err := coll.Shrink(ctx, parent)
		runtime.GC()
		assert.True(t, held.Value() == nil, "the parent has not been collected")
		return errors.Join(err, coll.Barrier(ctx, child))
	})
}
