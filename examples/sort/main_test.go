package main

import (
	"context"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func TestSharesJoinIntoASerialSort(t *testing.T) {
	for name, all := range map[string][]uint64{
		"random": generate(0, 5000), "fewer than ranks": generate(0, 2), "none": nil, "equal": slices.Repeat([]uint64{9}, 100),
	} {
		want, wantSum := slices.Sorted(slices.Values(all)), uint64(0)
		for i, key := range want {
			wantSum += key * uint64(i+1)
		}
		for _, size := range []int{1, 3, 8} {
			shares := make([][]uint64, size)
			mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) (err error) {
				rank := world.Rank()
				s := sorter{world: world}
				for _, keys := range [][]uint64{generate(0, 9), all[rank*len(all)/size : (rank+1)*len(all)/size]} { // The second sort reuses memory.
					if shares[rank], err = s.sort(ctx, keys); err != nil {
						return err
					}
				}
				assert.LessOrEqual(t, len(shares[rank]), 2*5000/size, "one rank has far more than its share")
				sum, err := checksum(ctx, world, shares[rank])
				assert.Equal(t, wantSum, sum, name)
				return err
			})
			assert.True(t, slices.Equal(want, slices.Concat(shares...)), "%s keys on %d ranks", name, size)
		}
	}
}
