package mpi_test

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// reducesTo checks an Allreduce in which rank r has values[r] in each of many elements.
func reducesTo[T any](t *testing.T, op mpi.Op[T], want T, values ...T) {
	const n = 101
	mpitest.Run(t, len(values), func(ctx context.Context, world *mpi.Comm) error {
		data := slices.Repeat(values[world.Rank():][:1], n)
		err := mpi.Allreduce(ctx, world, data, data, op)
		assert.Equal(t, slices.Repeat([]T{want}, n), data)
		return err
	})
}

func TestBitwiseLogicalAndLocationReductions(t *testing.T) {
	type flags uint16
	reducesTo[flags](t, mpi.And, 0b0001, 0b0111, 0b0011, 0b0001)
	reducesTo[flags](t, mpi.Or, 0b0111, 0b0111, 0b0011, 0b0001)
	reducesTo[flags](t, mpi.Xor, 0b0101, 0b0111, 0b0011, 0b0001)
	reducesTo(t, mpi.All, false, true, false, true)
	reducesTo(t, mpi.Any, true, false, true, false)
	found := []mpi.Loc[float32]{{Value: 1, Index: 9}, {Value: 4, Index: 5}, {Value: 1, Index: 7}, {Value: 4, Index: 6}}
	reducesTo(t, mpi.MinLoc, found[2], found...)
	reducesTo(t, mpi.MaxLoc, found[1], found...)
}

// The operations are taken in generic code, where they are hardest to recognize. In generic
// code that is itself inlined, they count as the program's own.

//go:noinline
func integerOps[T mpi.Integer]() map[string]mpi.Op[T] {
	return map[string]mpi.Op[T]{
		"Sum": mpi.Sum[T], "Prod": mpi.Prod[T], "Min": mpi.Min[T], "Max": mpi.Max[T],
		"And": mpi.And[T], "Or": mpi.Or[T], "Xor": mpi.Xor[T],
	}
}

//go:noinline
func locationOps[T mpi.Real]() map[string]mpi.Op[mpi.Loc[T]] {
	return map[string]mpi.Op[mpi.Loc[T]]{"MinLoc": mpi.MinLoc[T], "MaxLoc": mpi.MaxLoc[T]}
}

func TestRanksWithDifferentBuiltInOperationsAreTold(t *testing.T) {
	eachDiffersFromTheNext(t, integerOps[uint8]())
	eachDiffersFromTheNext(t, locationOps[float64]())
	eachDiffersFromTheNext(t, map[string]mpi.Op[int]{"And": mpi.And[int], "Or": mpi.Or[int], "Xor": mpi.Xor[int]})
	eachDiffersFromTheNext(t, map[string]mpi.Op[mpi.Loc[int8]]{"MinLoc": mpi.MinLoc[int8], "MaxLoc": mpi.MaxLoc[int8]})
	eachDiffersFromTheNext(t, map[string]mpi.Op[bool]{"All": mpi.All, "Any": mpi.Any})
}

func eachDiffersFromTheNext[T any](t *testing.T, ops map[string]mpi.Op[T]) {
	names := slices.Sorted(maps.Keys(ops))
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		for i := range names {
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			pair := []string{names[i], names[(i+1)%len(names)]}
			_, err = mpi.AllreduceValue(ctx, c, *new(T), ops[pair[world.Rank()]])
			if assert.ErrorIs(t, err, mpi.ErrInvalid, pair) {
				assert.Regexp(t, fmt.Sprintf(`uses (%s and another %s|%[2]s and another %[1]s)\b`, pair[0], pair[1]), err.Error())
			}
		}
		return nil
	})
}

func ExampleMaxLoc() {
	load := []mpi.Loc[float64]{{Value: 0.5, Index: 0}}
	mpi.MaxLoc(load, []mpi.Loc[float64]{{Value: 0.9, Index: 1}})
	mpi.MaxLoc(load, []mpi.Loc[float64]{{Value: 0.9, Index: 2}})
	fmt.Println(load[0])
	// Output: {0.9 1}
}
