package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// switchPoints returns the lengths on either side of every choice of algorithm.
func switchPoints(size int) []int {
	short, segment, block, bruck := tinyLimits.Short, tinyLimits.Segment, tinyLimits.Block, tinyLimits.Bruck
	lengths := []int{0}
	for _, bytes := range []int{
		bruck, block, short, short / size, short * size,
		segment, 2 * segment, 4 * segment, 4 * segment / size, segment * size,
	} {
		lengths = append(lengths, bytes/affineSize, bytes/affineSize+1)
	}
	slices.Sort(lengths)
	return slices.Compact(lengths)
}

// tryAll runs every collective at every length. Each has every root at both
// extremes, and between them the roots take turns. Ranks choose by themselves
// whether to work in place.
func tryAll(lengths []int) func(context.Context, member) error {
	return func(ctx context.Context, world member) error {
		random := rand.New(rand.NewPCG(uint64(world.size), uint64(world.rank)))
		for _, c := range collectives {
			for i, n := range lengths {
				everyRoot := c.traits&rooted != 0 && (n == 1 || n == 21)
				for root := range world.size {
					if root != i%world.size && !everyRoot {
						continue
					}
					if err := c.try(ctx, world.Group, n, root, random.IntN(2) == 0); err != nil {
						return err
					}
				}
			}
		}
		return nil
	}
}

func TestCollectivesMatchASerialReference(t *testing.T) {
	for _, size := range orIfShort([]int{1, 2, 3, 4, 6, 11}, []int{2, 5}) {
		// Every size has one host, and the other layouts take turns.
		for _, l := range []layout{oneHost, layouts[1+size%4]} {
			t.Run(fmt.Sprint(size, l.name), func(t *testing.T) {
				job{size: size, layout: l, limits: tinyLimits}.runOnEachPath(t, tryAll(switchPoints(size)))
			})
		}
	}
}

func TestCollectivesNeedNoBufferingOfSends(t *testing.T) {
	for _, protocol := range []string{"stream", "read"} {
		job{9, inBlocks, tinyLimits, rank.WithSetting("PROTOCOL", protocol)}.runOnEachPath(t, tryAll([]int{0, 2, 95}))
	}
}

func TestCollectivesAtTheirRealSwitchPoints(t *testing.T) {
	l := coll.DefaultLimits()
	across := func(limits ...int) (lengths []int) {
		for _, bytes := range limits {
			lengths = append(lengths, bytes/affineSize, bytes/affineSize+1)
		}
		return lengths
	}
	job{3, oneHost, l, rank.WithSetting("TRANSPORT", "shm")}.run(t, tryAll(orIfShort(across(l.Short, l.Segment, 2*l.Segment), across(l.Short))))
	job{size: l.Direct + 1, layout: oneHost, limits: l}.run(t, tryAll(orIfShort(across(l.Bruck, l.Block), across(l.Bruck))))
}

func TestElementsMayBeEmptyOrLargerThanASegment(t *testing.T) {
	type large [100]affine
	job{size: 3, layout: oneHost, limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
		v := []large{large(input(world.rank, 0, 100)), large(input(world.rank, 100, 100))}
		err := coll.Allreduce(ctx, world.Group, v, v, func(acc, in []large) {
			for i := range acc {
				compose(acc[i][:], in[i][:])
			}
		})
		assert.Equal(t, folded(3, 0, 200), slices.Concat(v[0][:], v[1][:]))

		empty := make([]struct{}, 300)
		return errors.Join(err,
			coll.Allreduce(ctx, world.Group, empty, empty, func(_, _ []struct{}) {}),
			coll.Alltoall(ctx, world.Group, empty, empty),
			coll.Allgather(ctx, world.Group, empty, empty[:100]))
	})
}

func TestBarrierHoldsEveryRankUntilTheLastArrives(t *testing.T) {
	for _, l := range layouts {
		for _, size := range []int{1, 2, 7, 12} {
			var arrivals atomic.Int64
			limits := tinyLimits
			limits.Sharing = tinySharing
			limits.Sharing.After = 10 // The first rounds go by messages.
			job{size: size, layout: l, limits: limits}.run(t, func(ctx context.Context, world member) error {
				for round := 1; round <= 20; round++ {
					arrivals.Add(1)
					if err := coll.Barrier(ctx, world.Group); err != nil {
						return err
					}
					assert.GreaterOrEqual(t, int(arrivals.Load()), round*size)
				}
				return nil
			})
		}
	}
}

// orderSensitive returns floats whose sum depends on the order of addition.
func orderSensitive(rank, n int) []float64 {
	random := rand.New(rand.NewPCG(3, uint64(rank)))
	specials := []float64{math.Copysign(0, -1), math.Inf(1), math.Inf(-1), math.Float64frombits(0xfff8<<48 | uint64(rank)), 5e-324}
	s := make([]float64, n)
	for i := range s {
		if s[i] = math.Ldexp(random.NormFloat64(), random.IntN(60)); i%7 == 6 {
			s[i] = specials[random.IntN(len(specials))]
		}
	}
	return s
}

func TestAllreduceGivesTheSameBitsOnEveryRankAndRun(t *testing.T) {
	limits := coll.Limits{Short: 512, Segment: 1024, Block: 512, Bruck: 64}
	for _, l := range []layout{oneHost, inBlocks, roundRobin} {
		for _, size := range []int{4, 7} {
			var results [][]uint64
			for range 3 {
				bits := make([][]uint64, size)
				job{size: size, layout: l, limits: limits}.run(t, func(ctx context.Context, world member) error {
					for _, op := range []mpi.Op[float64]{mpi.Sum[float64], mpi.Prod[float64], mpi.Min[float64], mpi.Max[float64]} {
						for _, n := range []int{1, 61, 300, 1001} {
							v := orderSensitive(world.rank, n)
							if err := coll.Allreduce(ctx, world.Group, v, v, op); err != nil {
								return err
							}
							for _, f := range v {
								bits[world.rank] = append(bits[world.rank], math.Float64bits(f))
							}
						}
					}
					return nil
				})
				results = append(results, bits...)
			}
			assert.Len(t, slices.CompactFunc(results, slices.Equal), 1, "%d ranks, %s", size, l.name)
		}
	}
}

// The built-in operations skip a copy by swapping operands, which no result may show.
func TestBuiltInOperationGivesTheBitsOfOneThatWrapsIt(t *testing.T) {
	type reduction func(context.Context, *mpi.Comm, []float64, []float64, mpi.Op[float64]) error
	wrapped := func(acc, in []float64) { mpi.Sum(acc, in) }
	mpitest.Run(t, 5, func(ctx context.Context, world *mpi.Comm) (err error) {
		for _, reduce := range []reduction{mpi.Allreduce[float64], mpi.Scan[float64]} {
			for _, n := range []int{1, 9, 2000, 10_000, 30_000} {
				src, want, got := orderSensitive(world.Rank(), n), make([]float64, n), make([]float64, n)
				err = errors.Join(err,
					reduce(ctx, world, want, src, wrapped),
					reduce(ctx, world, got, src, mpi.Sum),
					reduce(ctx, world, src, src, mpi.Sum))
				sameBits := func(a, b float64) bool { return math.Float64bits(a) == math.Float64bits(b) }
				assert.True(t, slices.EqualFunc(want, got, sameBits) && slices.EqualFunc(want, src, sameBits), n)
			}
		}
		return err
	})
}
