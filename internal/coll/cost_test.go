package coll_test

import (
	"context"
	"errors"
	"math/bits"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
	"github.com/weft-hpc/weft/pml"
)

func sent(job *mpi.Job) int {
	s := job.Stats()
	return int(s.Eager.Messages + s.Fragmented.Messages + s.Streamed.Messages + s.Read.Messages)
}

func TestMessagesPerRankGrowWithTheLogarithmOfTheJob(t *testing.T) {
	for _, size := range orIfShort([]int{4, 64, 512}, []int{4, 64}) {
		counts := make([]int, size)
		mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
			word := world.Rank()
			err := errors.Join(world.Barrier(ctx), world.Bcast(ctx, mpi.Value(&word), 3))
			sum, sumErr := mpi.AllreduceValue(ctx, world, world.Rank(), mpi.Sum)
			assert.Equal(t, 3, word)
			assert.Equal(t, size*(size-1)/2, sum)
			counts[world.Rank()] = sent(world.Job())
			return errors.Join(err, sumErr)
		})
		log := bits.Len(uint(size)) - 1
		assert.Equal(t, 3*log, slices.Max(counts), "the root, of %d ranks", size)
		assert.Equal(t, 2*log, slices.Min(counts), "a leaf, of %d ranks", size)
	}
}

// meteredLink counts the packets that leave a host.
type meteredLink struct {
	mtl.Link
	remote  func(mtl.Peer) bool
	packets *atomic.Int64
}

func (l meteredLink) Connect(to mtl.Peer) mtl.Conn {
	if !l.remote(to) {
		return l.Link.Connect(to)
	}
	return meteredConn{l.Link.Connect(to), l.packets}
}

type meteredConn struct {
	mtl.Conn
	packets *atomic.Int64
}

func (c meteredConn) Commit(more bool) {
	c.packets.Add(1)
	c.Conn.Commit(more)
}

// localBarrier returns a barrier for n goroutines that sends no message, and that
// calls f while it holds them all.
func localBarrier(n int, f func()) func() {
	var absent sync.WaitGroup
	absent.Add(n)
	once := sync.OnceFunc(f)
	return func() {
		absent.Done()
		absent.Wait()
		once()
	}
}

func TestShortCollectivesCrossTheNetworkOncePerHost(t *testing.T) {
	const size, hosts, root = 16, 4, 6
	const tree, butterfly = hosts - 1, hosts * 2
	blocks := layout{"Blocks", func(rank int) int { return rank / hosts }}
	cyclic := layout{"RoundRobin", func(rank int) int { return rank % hosts }}
	named := func(name string) func(context.Context, member) error {
		c := collectives[slices.IndexFunc(collectives, func(c collective) bool { return c.name == name })]
		return func(ctx context.Context, world member) error { return c.try(ctx, world.Group, 1, root, false) }
	}
	barrier := func(ctx context.Context, world member) error { return coll.Barrier(ctx, world.Group) }
	for i, c := range []struct {
		layout
		call func(context.Context, member) error
		want int64
	}{
		{blocks, barrier, butterfly}, {cyclic, barrier, butterfly},
		{blocks, named("Bcast"), tree}, {cyclic, named("Bcast"), tree},
		{blocks, named("Reduce"), tree}, {blocks, named("Gather"), tree}, {blocks, named("Scatter"), tree},
		{blocks, named("Allreduce"), butterfly}, {blocks, named("Allgather"), butterfly},
	} {
		// The first call also makes contact, and closing sends packets too.
		var packets atomic.Int64
		warm := localBarrier(size, func() { packets.Store(0) })
		done := localBarrier(size, func() { assert.Equal(t, c.want, packets.Load(), "case %d", i) })
		memory := mtltest.Memory()
		metered := rank.WithLink(func(cfg mtl.Config) (mtl.Link, error) {
			link, err := memory(cfg)
			remote := func(to mtl.Peer) bool { return c.host(int(to)) != c.host(int(cfg.Self)) }
			return meteredLink{link, remote, &packets}, err
		})
		job{size, c.layout, coll.DefaultLimits(), metered}.run(t, func(ctx context.Context, world member) error {
			err := c.call(ctx, world)
			warm()
			defer done()
			return errors.Join(err, c.call(ctx, world))
		})
	}
}

func TestRepeatedCollectivesAllocateNothing(t *testing.T) {
	const size, attempts = 9, 200
	type shape struct {
		layout
		n int
	}
	for _, s := range orIfShort([]shape{{inBlocks, 1}, {inBlocks, 140}, {oneHost, 140}}, []shape{{inBlocks, 1}}) {
		n := s.n
		job{size: size, layout: s.layout, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) (failure error) {
			c := world.Group
			all, other, own := make([]float64, size*n), make([]float64, size*n), make([]float64, n)
			counts := slices.Repeat([]int{n}, size)
			dst, src := make([]mpi.Buffer, size), make([]mpi.Buffer, size)
			for rank := range size {
				dst[rank], src[rank] = mpi.Slice(all[rank*n:][:n]), mpi.Slice(other[rank*n:][:n])
			}
			ring, failure := coll.Neighborhood(ctx, c, coll.Pattern{From: []int{(world.rank + 1) % size}, To: []int{(world.rank + size - 1) % size}})
			round := func() {
				failure = errors.Join(failure,
					coll.Barrier(ctx, c),
					coll.Bcast(ctx, c, mpi.Slice(own), 4),
					coll.Reduce(ctx, c, own, own, mpi.Sum, 4),
					coll.Allreduce(ctx, c, own, own, mpi.Max),
					second(coll.AllreduceValue(ctx, c, 1.5, mpi.Sum)),
					second(genericMax(ctx, c, celsius(1))),
					coll.Scan(ctx, c, own, own, mpi.Sum),
					coll.Exscan(ctx, c, own, own, mpi.Sum),
					coll.ReduceScatter(ctx, c, own, all, mpi.Sum),
					coll.ReduceScatterv(ctx, c, own, all, counts, mpi.Sum),
					coll.Gather(ctx, c, all, own, 4),
					coll.GathervInto(ctx, c, all, own, counts, 4),
					coll.Scatter(ctx, c, own, all, 4),
					coll.ScattervInto(ctx, c, own, all, counts, 4),
					coll.Allgather(ctx, c, all, own),
					coll.AllgathervInto(ctx, c, all, own, counts),
					coll.Alltoall(ctx, c, all, all),
					coll.Alltoall(ctx, c, all, other),
					coll.AlltoallvInto(ctx, c, all, counts, other, counts),
					coll.Gatherw(ctx, c, dst, mpi.Slice(own), 4),
					coll.Scatterw(ctx, c, mpi.Slice(own), src, 4),
					coll.Allgatherw(ctx, c, dst, mpi.Slice(own)),
					coll.Alltoallw(ctx, c, dst, src),
					coll.Exchange(ctx, ring, dst[:1], src[:1]))
				requests := []pml.Request{
					coll.Iallreduce(c, own, own, mpi.Sum), coll.Ibcast(c, mpi.Slice(own), 4), coll.Ialltoallw(c, dst, src),
					coll.IalltoallvInto(c, all, counts, other, counts), coll.Ibarrier(c),
				}
				failure = errors.Join(failure, coll.Barrier(ctx, c), pml.WaitEach(ctx, requests, nil),
					second(coll.Iexchange(ring, dst[:1], src[:1]).Wait(ctx)))
			}
			// Pools grow whenever the ranks' timing sets a new record, but what a
			// collective allocates would show in every attempt.
			twice := func() { round(); round() }
			allocs := 1.0
			for attempt := 0; allocs > 0 && attempt < attempts && failure == nil; attempt++ {
				if world.rank == 0 {
					allocs = testing.AllocsPerRun(1, twice) // which calls it once more first
				} else {
					twice()
					twice()
				}
				failure = errors.Join(failure, coll.Bcast(ctx, c, mpi.Value(&allocs), 0))
			}
			assert.Zero(t, allocs, "length %d, %s", n, s.name)
			return failure
		})
	}
}
