package main

import (
	"context"
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func serial(g graph) (distances []int, reached int) {
	distances = slices.Repeat([]int{unreached}, g.vertices)
	distances[0] = 0
	for queue := []int{0}; len(queue) > 0; queue, reached = queue[1:], reached+1 {
		for edge := range g.degree {
			if to := g.target(queue[0], edge); distances[to] == unreached {
				distances[to], queue = distances[queue[0]]+1, append(queue, to)
			}
		}
	}
	return distances, reached
}

func TestDistancesMatchASerialSearch(t *testing.T) {
	for _, g := range []graph{{5003, 3}, {5, 2}, {100, 0}} { // uneven blocks, ranks with no vertex, no edge
		want, reached := serial(g)
		for _, size := range []int{1, 3, 8} {
			blocks := make([][]int, size)
			mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
				s := newSearch(world, g)
				err := errors.Join(s.run(ctx), s.run(ctx)) // The second search reuses memory.
				blocks[world.Rank()] = s.distances
				assert.Equal(t, []int{reached, slices.Max(want) + 1}, []int{s.reached, s.levels})
				return err
			})
			assert.Equal(t, want, slices.Concat(blocks...), "%+v on %d ranks", g, size)
		}
	}
}
