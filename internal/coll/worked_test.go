package coll_test

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/pml"
)

// The tests in this file are small cases whose answers can be worked out by hand.

func TestABlockingCollectiveRunsBesideANonblockingOne(t *testing.T) {
	job{size: 2, layout: oneHost, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
		ones, tens := []int{1}, []int{10}
		request := coll.Iallreduce(world.Group, ones, ones, mpi.Sum)
		err := errors.Join(coll.Allreduce(ctx, world.Group, tens, tens, mpi.Sum), second(request.Wait(ctx)))
		assert.Equal(t, []int{2, 20}, slices.Concat(ones, tens))
		return err
	})
}

func TestAReductionMayHaveFewerElementsThanRanks(t *testing.T) {
	for _, limits := range algorithms {
		for _, l := range []layout{oneHost, inBlocks} {
			job{size: 4, layout: l, limits: limits}.runOnEachPath(t, func(ctx context.Context, world member) error {
				v := []int{world.rank, 1}
				err := coll.Allreduce(ctx, world.Group, v, v, mpi.Sum)
				assert.Equal(t, []int{6, 4}, v)
				return err
			})
		}
	}
}

func TestOnAShortRingWhatGoesUpArrivesFromBelow(t *testing.T) {
	for size, want := range map[int][]int{2: {11, 10}, 1: {1, 0}} {
		mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
			grid, gridErr := world.Grid([]int{size}, []bool{true})
			ring, err := grid.Neighborhood(ctx)
			got := make([]int, 2)
			err = errors.Join(gridErr, err, ring.Exchange(ctx, buffersOver(got), buffersOver([]int{10 * world.Rank(), 10*world.Rank() + 1})))
			if world.Rank() == 0 {
				assert.Equal(t, want, got)
			}
			return err
		})
	}
}

func TestABroadcastNeverWritesToTheRootsBuffer(t *testing.T) {
	const size, root = 1 << 20, 2
	mapping, err := unix.Mmap(-1, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_ANON|unix.MAP_PRIVATE)
	require.NoError(t, err)
	defer func() { assert.NoError(t, unix.Munmap(mapping)) }()
	copy(mapping, bytesOf(input(root, 0, size/affineSize)))
	require.NoError(t, unix.Mprotect(mapping, unix.PROT_READ))
	for _, l := range []layout{oneHost, inBlocks} {
		job{size: 4, layout: l, limits: coll.DefaultLimits()}.runOnEachPath(t, func(ctx context.Context, world member) error {
			buf := mapping
			if world.rank != root {
				buf = make([]byte, size)
			}
			err := coll.Bcast(ctx, world.Group, mpi.Slice(buf), root)
			assert.True(t, slices.Equal(mapping, buf))
			return err
		})
	}
}

func TestABroadcastFillsALayoutOfTheReceiversOwn(t *testing.T) {
	job{size: 2, layout: oneHost, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
		if world.rank == 0 {
			return coll.Bcast(ctx, world.Group, mpi.Slice([]int{1, 2, 3}), 0)
		}
		got := slices.Repeat([]int{-1}, 5)
		err := coll.Bcast(ctx, world.Group, mpi.View(got, datatype.Vector(3, 1, 2, datatype.Of[int]()), 1), 0)
		assert.Equal(t, []int{1, -1, 2, -1, 3}, got)
		return err
	})
}

func TestBothRanksAreToldThatTheirOperationsOrTypesDiffer(t *testing.T) {
	sum := func(g *coll.Group) pml.Request { return coll.Iallreduce(g, []int64{0}, []int64{1}, mpi.Sum) }
	for want, other := range map[string]func(context.Context, *coll.Group) error{
		"one uses Sum and another Max": func(ctx context.Context, g *coll.Group) error {
			return second(coll.AllreduceValue(ctx, g, int64(1), mpi.Max))
		},
		"on the element type": func(ctx context.Context, g *coll.Group) error {
			return second(coll.AllreduceValue(ctx, g, 1.0, mpi.Sum))
		},
	} {
		job{size: 2, layout: oneHost, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
			if world.rank == 0 {
				assert.ErrorContains(t, second(sum(world.Group).Wait(ctx)), want)
			} else {
				assert.ErrorContains(t, other(ctx, world.Group), want)
			}
			return nil
		})
	}
}
