package coll_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/mpi"
)

// bracketed is the serial model of a reduction: it combines an operand of each rank, first
// within each host if every host's ranks are adjacent, and then among the hosts.
func bracketed[T any](l layout, operands [][]T, op func(acc, in []T)) []T {
	var results [][]T
	seen := map[int]bool{}
	for lo, hi := 0, 0; lo < len(operands); lo = hi {
		if seen[l.host(lo)] {
			return pairsThenTree(operands, op)
		}
		seen[l.host(lo)] = true
		for hi < len(operands) && l.host(hi) == l.host(lo) {
			hi++
		}
		results = append(results, pairsThenTree(operands[lo:hi], op))
	}
	return pairsThenTree(results, op)
}

// pairsThenTree combines leading pairs until a power of two is left, and then all pairs, level by level.
func pairsThenTree[T any](operands [][]T, op func(acc, in []T)) []T {
	if len(operands) == 1 {
		return slices.Clone(operands[0])
	}
	left := 1
	for 2*left < len(operands) {
		left *= 2
	}
	var next [][]T
	for len(next)+len(operands) > left {
		acc := slices.Clone(operands[0])
		op(acc, operands[1])
		next, operands = append(next, acc), operands[2:]
	}
	return pairsThenTree(append(next, operands...), op)
}

// hashTree is not associative, so its result differs for any other order or bracketing.
func hashTree(acc, in []uint64) {
	for i, v := range in {
		h := (acc[i]*0x9e3779b97f4a7c15 ^ v) * 0xbf58476d1ce4e5b9
		acc[i] = h ^ h>>29
	}
}

// reduceEveryWay holds Allreduce, ReduceScatter and Reduce at each root to the model, bit for bit.
func reduceEveryWay[T any](ctx context.Context, t *testing.T, world member, l layout, n int, operand func(rank, n int) []T, op func(acc, in []T)) error {
	t.Helper()
	operands := make([][]T, world.size)
	for rank := range operands {
		operands[rank] = operand(rank, n*world.size)
	}
	var err error
	want, what := bracketed(l, operands, op), fmt.Sprintf("%d ranks, %s, blocks of %d", world.size, l.name, n)
	block := func(s []T) []T { return s[world.rank*n:][:n] }
	for _, inPlace := range []bool{false, true} {
		buffers := func() (dst, src []T) {
			if src = slices.Clone(operands[world.rank]); inPlace {
				return src, src
			}
			return make([]T, len(src)), src
		}
		dst, src := buffers()
		err = errors.Join(err, coll.Allreduce(ctx, world.Group, dst, src, op))
		assert.Equal(t, bytesOf(want), bytesOf(dst), "Allreduce, %s", what)
		dst, src = buffers()
		err = errors.Join(err, coll.ReduceScatter(ctx, world.Group, block(dst), src, op))
		assert.Equal(t, bytesOf(block(want)), bytesOf(block(dst)), "ReduceScatter, %s", what)
		dst, src = buffers()
		for root := range world.size {
			if err = errors.Join(err, coll.Reduce(ctx, world.Group, dst, src, op, root)); root == world.rank {
				assert.Equal(t, bytesOf(want), bytesOf(dst), "Reduce, %s", what)
				dst, src = buffers()
			}
		}
	}
	return err
}

func bytesOf[T any](s []T) []byte {
	b, _ := mpi.Slice(s).Bytes()
	return b
}

func TestEveryAlgorithmBracketsAReductionAlike(t *testing.T) {
	numbered := func(rank, n int) []uint64 {
		s := make([]uint64, n)
		for i := range s {
			s[i] = uint64(rank)<<32 + uint64(i)
		}
		return s
	}
	limits := coll.Limits{Short: 128, Segment: 256, Block: 32, Bruck: 8}
	for _, size := range orIfShort([]int{2, 3, 5, 7, 8, 11}, []int{3, 6}) {
		for _, l := range []layout{oneHost, inBlocks, uneven, roundRobin} {
			job{size: size, layout: l, limits: limits}.runOnEachPath(t, func(ctx context.Context, world member) (err error) {
				for _, n := range []int{1, 9, 40} {
					err = errors.Join(err,
						reduceEveryWay(ctx, t, world, l, n, numbered, hashTree),
						reduceEveryWay(ctx, t, world, l, n, orderSensitive, mpi.Sum))
				}
				return err
			})
		}
	}
}
