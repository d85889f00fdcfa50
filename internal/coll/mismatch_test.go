package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// plannedCall is one call of a rank's program.
type plannedCall struct {
	collective
	n, root int
	refusal func(context.Context, *coll.Group) error // if not nil, it is called instead
}

// refusals are the ways to have a call refused while the group is free.
var refusals = []func(context.Context, *coll.Group) error{
	func(_ context.Context, g *coll.Group) error { return coll.Barrier(nil, g) }, //nolint:staticcheck // A nil context is the mistake.
	func(ctx context.Context, g *coll.Group) error { return coll.Bcast(ctx, g, mpi.Buffer{}, -1) },
	func(ctx context.Context, g *coll.Group) error { return coll.Allreduce[int](ctx, g, nil, nil, nil) },
	func(ctx context.Context, g *coll.Group) error { return second(coll.Allgatherv(ctx, g, []string{})) },
	func(ctx context.Context, g *coll.Group) error {
		ended, cancel := context.WithCancel(ctx)
		cancel()
		return coll.Barrier(ended, g)
	},
}

// drawPrograms returns the calls of most ranks, and those of a rank that differs in one.
// Every call has its own data, so one that takes another's messages gets a wrong result.
func drawPrograms(random *rand.Rand, size int) (usual, odd []plannedCall) {
	lengths := []int{0, 1, 2, 5, 21}
	draw := func() plannedCall {
		return plannedCall{collective: collectives[random.IntN(len(collectives))], n: lengths[random.IntN(len(lengths))], root: random.IntN(size)}
	}
	usual = slices.Repeat([]plannedCall{draw()}, 3)
	odd = slices.Clone(usual)
	switch changed, other := &odd[random.IntN(2)], draw(); random.IntN(4) {
	case 0:
		changed.refusal = refusals[random.IntN(len(refusals))]
	case 1:
		changed.collective = other.collective
	case 2:
		changed.root = other.root
	default:
		if changed.traits&findsLengths == 0 {
			changed.n = other.n
		}
	}
	return usual, odd
}

// Ranks that differ in a root or a kind may wait for each other, so each round ends its
// context after a while. However soon that is, it cannot fail the test.
func TestRanksThatDifferInTheirCallsNeverGetAWrongResult(t *testing.T) {
	t.Parallel()
	rounds := orIfShort(150, 40)
	for i, size := range []int{2, 3, 5, 9} {
		job{size: size, layout: layouts[i], limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
			random := rand.New(rand.NewPCG(14, uint64(size)))
			for round := range rounds {
				program, odd := drawPrograms(random, size)
				if random.IntN(size) == world.rank {
					program = odd
				}
				if err := runProgram(ctx, world, program); err != nil {
					return fmt.Errorf("round %d: %w", round, err)
				}
			}
			return errLeftOver
		})
	}
}

func runProgram(ctx context.Context, world member, program []plannedCall) error {
	g, err := coll.Dup(ctx, world.Group)
	if err := errors.Join(err, coll.Barrier(ctx, world.Group)); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	for i, c := range program {
		if c.refusal != nil {
			if c.refusal(ctx, g) == nil {
				return errors.New("a bad call was not refused")
			}
			continue
		}
		t := c.trial(ctx, g, c.n, c.root, false)
		t.salt = i
		if err := c.call(t); errors.Is(err, errWrong) {
			return fmt.Errorf("call %d, %s, %v: %w", i, c.name, t, err)
		}
	}
	return nil
}

// Both ranks call A, B and C. Only on rank 0 is A still in progress when B is called.
func TestACollectiveRefusedAsOverlappingIsCounted(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		_, err := mpi.AllreduceValue(ctx, world, 0, func(_, _ []int) {
			if world.Rank() == 0 {
				assert.ErrorContains(t, second(mpi.AllreduceValue(ctx, world, 1, mpi.Sum)), "in progress")
			}
		})
		if world.Rank() == 1 {
			assert.ErrorIs(t, second(mpi.AllreduceValue(ctx, world, 1, mpi.Sum)), mpi.ErrInvalid)
		}
		assert.ErrorIs(t, second(mpi.AllreduceValue(ctx, world, 1000, mpi.Sum)), mpi.ErrInvalid)
		return err
	})
}

type celsius float64

// genericOp takes a built-in operation as generic code does, which gives it a wrapper.
func genericOp[T mpi.Real](name string) mpi.Op[T] {
	switch name {
	case "Sum":
		return mpi.Sum[T]
	case "Prod":
		return mpi.Prod[T]
	case "Min":
		return mpi.Min[T]
	case "Max":
		return mpi.Max[T]
	case "generic":
		return ownSum[T]
	}
	return func(acc, in []T) { mpi.Sum(acc, in) }
}

func ownSum[T mpi.Real](acc, in []T) { mpi.Sum(acc, in) }

func genericMax[T mpi.Real](ctx context.Context, g *coll.Group, v T) (T, error) {
	return coll.AllreduceValue(ctx, g, v, mpi.Max[T])
}

// reduceAll runs each reduction on a group of its own, short and long, and returns the
// errors of those that give this rank a result.
func reduceAll[T any](ctx context.Context, world member, op func(acc, in []T)) (results []error) {
	for _, n := range []int{1, 5, 70} {
		own, all := make([]T, n), make([]T, n*world.size)
		for i, call := range []func(*coll.Group) error{
			func(g *coll.Group) error { return coll.Reduce(ctx, g, own, own, op, 1) },
			func(g *coll.Group) error { return coll.Allreduce(ctx, g, own, own, op) },
			func(g *coll.Group) error { return second(coll.AllreduceValue(ctx, g, own[0], op)) },
			func(g *coll.Group) error { return coll.Scan(ctx, g, own, own, op) },
			func(g *coll.Group) error { return coll.Exscan(ctx, g, own, own, op) },
			func(g *coll.Group) error { return coll.ReduceScatter(ctx, g, own, all, op) },
			func(g *coll.Group) error {
				return coll.ReduceScatterv(ctx, g, own, all, slices.Repeat([]int{n}, world.size), op)
			},
		} {
			g, _ := coll.Dup(ctx, world.Group) // If it fails, so does the call on a nil group.
			if err := call(g); i > 0 || world.rank == 1 {
				results = append(results, err)
			}
		}
	}
	return results
}

type reducer func(context.Context, member) []error

func using[T any](op func(acc, in []T)) reducer {
	return func(ctx context.Context, world member) []error { return reduceAll(ctx, world, op) }
}

func TestReductionsCompareTypesAndOperations(t *testing.T) {
	const types = "on the element type"
	type xy struct{ X, Y float64 }
	own := using(func(_, _ []float64) {})
	for name, c := range map[string]struct {
		first, middle, last reducer
		want                string // a part of every error, or "" for none
	}{
		"int64 and float64": {using(mpi.Sum[int64]), own, using(mpi.Sum[float64]), types},
		"signed and not":    {using(mpi.Max[int8]), using(mpi.Max[int8]), using(mpi.Max[uint8]), types},
		"two widths":        {using(mpi.Sum[float32]), own, own, types},
		"Sum and Max":       {using(mpi.Sum[float64]), own, using(mpi.Max[float64]), "operation: one uses Sum and another Max"},
		"named types":       {using(mpi.Min[celsius]), own, using(mpi.Prod[celsius]), "operation: one uses Prod and another Min"},
		"generic callers":   {using(genericOp[celsius]("Sum")), own, using(genericOp[float64]("Max")), "one uses Sum and another Max"},
		"generic integers":  {using(genericOp[uint16]("Prod")), using(mpi.Prod[uint16]), using(genericOp[uint16]("Min")), "Prod and another Min"},
		"complex":           {using(mpi.Sum[complex64]), using(mpi.Sum[complex64]), using(mpi.Prod[complex64]), "Sum and another Prod"},

		"a named type":        {using(mpi.Sum[celsius]), using(genericOp[float64]("Sum")), using(mpi.Sum[float64]), ""},
		"array and struct":    {using(func(_, _ [][2]float64) {}), using(func(_, _ []xy) {}), using(mpi.Sum[complex128]), ""},
		"a user's wrappers":   {using(ownSum[float64]), using(genericOp[float64]("literal")), using(mpi.Max[float64]), ""},
		"a user's generic op": {using(genericOp[float64]("generic")), own, using(mpi.Max[float64]), ""},
	} {
		t.Run(name, func(t *testing.T) {
			for i, size := range []int{2, 4, 7} {
				job{size: size, layout: layouts[i/2], limits: tinyLimits}.runOnEachPath(t, func(ctx context.Context, world member) error {
					mine := slices.Concat([]reducer{c.first}, slices.Repeat([]reducer{c.middle}, size-2), []reducer{c.last})[world.rank]
					for call, err := range mine(ctx, world) {
						if c.want == "" {
							assert.NoError(t, err)
						} else if assert.ErrorIs(t, err, mpi.ErrInvalid, "call %d of %d ranks", call, size) {
							assert.ErrorContains(t, err, c.want)
						}
					}
					return nil
				})
			}
		})
	}
}

func TestPackageMPIKnowsEachOfItsOperations(t *testing.T) {
	ops := []mpi.Op[int]{mpi.Sum[int], mpi.Prod[int], mpi.Min[int], mpi.Max[int]}
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		for i := range ops {
			c, err := world.Dup(ctx)
			if err != nil {
				return err
			}
			assert.ErrorContains(t, second(mpi.AllreduceValue(ctx, c, 1, ops[(i+world.Rank())%len(ops)])), "disagree on the operation")
		}
		return nil
	})
}

func TestErrorsShowNoNumbersButRanks(t *testing.T) {
	t.Parallel()
	number := regexp.MustCompile(`[2-9]|\d\d`)
	job{2, oneHost, tinyLimits, rank.WithSetting("PROTOCOL", "stream")}.run(t, func(ctx context.Context, world member) error {
		g, err := coll.Dup(ctx, world.Group)
		if err != nil {
			return err
		}
		if world.rank == 1 {
			assert.NotRegexp(t, number, second(coll.Split(ctx, g, 0, 0)).Error())
			return errLeftOver
		}
		assert.NotRegexp(t, number, second(coll.AllreduceValue(ctx, g, 1, mpi.Sum)).Error())
		err = coll.Bcast(ctx, world.Group, mpi.Value(new(int)), 0)
		assert.ErrorIs(t, err, mpi.ErrClosed)
		assert.NotRegexp(t, number, err.Error())
		return errLeftOver
	})
}
