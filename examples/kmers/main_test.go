package main

import (
	"context"
	"maps"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestCountsMatchASerialCount(t *testing.T) {
	for _, s := range []sample{{2000, 60, 31}, {100, 20, 2}, {100, 0, 5}} { // many keys, a few that all ranks add to, none
		want := map[uint64]uint64{}
		for read := range s.reads {
			for _, kmer := range s.kmers(read) {
				want[kmer]++
			}
		}
		for _, size := range []int{1, 3, 8} {
			parts, got := make([]map[uint64]uint64, size), map[uint64]uint64{}
			mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) (err error) {
				parts[world.Rank()], err = count(ctx, world, s)
				return err
			})
			for _, part := range parts {
				maps.Copy(got, part)
			}
			assert.Equal(t, want, got, "%+v on %d ranks", s, size)
		}
	}
}

func TestAFullTableIsAnError(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		single, err := newTable(ctx, world, 0)
		if err != nil {
			return err
		}
		assert.NoError(t, single.add(ctx, 0))
		assert.ErrorIs(t, single.add(ctx, 1), errFull)
		return single.window.Close(ctx)
	})
}
