package object_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/mpi/object"
)

func each[T any](n int, f func(i int) T) (all []T) {
	for i := range n {
		all = append(all, f(i))
	}
	return all
}

func route(from, to int) string {
	return fmt.Sprintf("%d>%d%s", from, to, strings.Repeat(".", 999*from))
}

func TestCollectivesMatchASerialModel(t *testing.T) {
	for size := 1; size <= 9; size++ {
		mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
			rank, root := world.Rank(), size/2
			fromAll := func(to int) []string { return each(size, func(from int) string { return route(from, to) }) }
			toAll := each(size, func(to int) string { return route(rank, to) })
			equals := func(want any) func(any, error) {
				return func(got any, err error) {
					assert.NoError(t, err)
					assert.Equal(t, want, got)
				}
			}
			atRoot := []string(nil)
			if rank == root {
				atRoot = fromAll(0)
			}
			equals(route(root, 0))(object.Bcast(ctx, world, toAll[0], root))
			equals(atRoot)(object.Gather(ctx, world, toAll[0], root))
			equals(fromAll(0))(object.Allgather(ctx, world, toAll[0]))
			equals(route(root, rank))(object.Scatter(ctx, world, toAll, root))
			equals(fromAll(rank))(object.Alltoall(ctx, world, toAll))
			equals(strings.Join(fromAll(0), " "))(object.Allreduce(ctx, world, toAll[0], func(a, b string) string { return a + " " + b }))
			return nil
		})
	}
}

func TestALongValueReachesEveryRankInFewMessages(t *testing.T) {
	long := strings.Repeat("weft", 1<<16)
	for _, size := range []int{1, 2, 7, 48} {
		mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
			root := size / 3
			got, err := object.Bcast(ctx, world, long, root)
			assert.True(t, got == long, "rank %d of %d", world.Rank(), size)
			s := world.Job().Stats()
			assert.LessOrEqual(t, int(s.Eager.Messages+s.Fragmented.Messages+s.Streamed.Messages+s.Read.Messages), 31, "%d ranks", size)
			return err
		})
	}
}

func TestARankThatNamesAnotherRootStillPassesALongValueOn(t *testing.T) {
	mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
		const inner = 2 // Rank 3 gets the value from it.
		if long := make([]byte, 1<<20); world.Rank() == inner {
			assert.ErrorContains(t, second(object.Bcast(ctx, world, long, 1)), "disagree on the call or its root")
		} else {
			assert.NoError(t, second(object.Bcast(ctx, world, long, 0)))
		}
		return world.Barrier(ctx)
	})
}

func TestAllreduceGivesOneValueWhateverOpDoes(t *testing.T) {
	var calls atomic.Int64
	results := make([]int64, 6)
	mpitest.Run(t, len(results), func(ctx context.Context, world *mpi.Comm) error {
		pending := world.Irecv(mpi.Buffer{}, mpi.AnySource, mpi.AnyTag)
		mine := map[string]int64{"n": 1}
		got, err := object.Allreduce(ctx, world, mine, func(a, b map[string]int64) map[string]int64 {
			a["n"], b["n"] = a["n"]+b["n"]+calls.Add(1), 0
			return a
		})
		results[world.Rank()] = got["n"]
		assert.Equal(t, map[string]int64{"n": 1}, mine)
		pending.Cancel()
		assert.ErrorIs(t, second(pending.Wait(ctx)), mpi.ErrCanceled, "the program's receive took a message")
		return err
	})
	assert.Equal(t, slices.Repeat([]int64{6 + 1 + 2 + 3 + 4 + 5}, 6), results)
}

// The failures are on one rank of six, and concern what it has for one other.
const size, culprit, victim = 6, 3, 4

var everyone = []int{0, 1, 2, 3, 4, 5}

func first(a, _ *string) *string { return a }

// collectives has each call, and the ranks that need what the culprit has for the victim.
var collectives = map[string]struct {
	call func(ctx context.Context, c *mpi.Comm, parts []*string) error
	need []int
}{
	"Bcast": {func(ctx context.Context, c *mpi.Comm, parts []*string) error {
		return second(object.Bcast(ctx, c, parts[victim], culprit))
	}, everyone},
	"Gather": {func(ctx context.Context, c *mpi.Comm, parts []*string) error {
		return second(object.Gather(ctx, c, parts[victim], victim))
	}, []int{victim}},
	"Allgather": {func(ctx context.Context, c *mpi.Comm, parts []*string) error {
		return second(object.Allgather(ctx, c, parts[victim]))
	}, everyone},
	"Scatter": {func(ctx context.Context, c *mpi.Comm, parts []*string) error {
		return second(object.Scatter(ctx, c, parts, culprit))
	}, []int{victim}},
	"Alltoall": {func(ctx context.Context, c *mpi.Comm, parts []*string) error {
		return second(object.Alltoall(ctx, c, parts))
	}, []int{victim}},
	"Allreduce": {func(ctx context.Context, c *mpi.Comm, parts []*string) error {
		return second(object.Allreduce(ctx, c, parts[victim], first))
	}, everyone},
}

func partsWith(rank int, bad *string) []*string {
	parts := slices.Repeat([]*string{new("good")}, size)
	if rank == culprit {
		parts[victim] = bad
	}
	return parts
}

func TestAValueThatCannotBeEncodedFailsTheRanksThatNeededIt(t *testing.T) {
	for name, c := range collectives {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
				switch err := c.call(ctx, world, partsWith(world.Rank(), nil)); {
				case world.Rank() == culprit:
					assert.ErrorIs(t, err, mpi.ErrInvalid)
				case slices.Contains(c.need, world.Rank()):
					assert.ErrorIs(t, err, mpi.ErrInvalid)
					assert.Regexp(t, `^on rank 3: invalid argument: cannot encode a \*string`, err)
				default:
					assert.NoError(t, err)
				}
				return c.call(ctx, world, partsWith(world.Rank(), new("good too")))
			})
		})
	}
}

func TestAValuePastMaxAllocFailsTheRanksThatNeededIt(t *testing.T) {
	for name, c := range collectives {
		t.Run(name, func(t *testing.T) {
			mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
				err := c.call(ctx, world, partsWith(world.Rank(), new(strings.Repeat("x", 1<<20))))
				if slices.Contains(c.need, world.Rank()) {
					assert.ErrorIs(t, err, mpi.ErrNoBuffer, "rank %d", world.Rank())
				}
				return nil
			}, mpi.WithSetting("WEFT_MAX_ALLOC", "4KiB"))
		})
	}
}

func TestOneRanksMistakeLeavesNobodyWaiting(t *testing.T) {
	mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) error {
		parts, op, root := partsWith(0, nil), first, 0
		if world.Rank() == culprit {
			parts, op, root = parts[1:], nil, culprit
		}
		assert.ErrorContains(t, second(object.Scatter(ctx, world, parts, culprit)), "5 values for 6 ranks")
		assert.ErrorContains(t, second(object.Alltoall(ctx, world, parts)), "5 values for 6 ranks")
		assert.ErrorContains(t, second(object.Allreduce(ctx, world, parts[0], op)), "op is nil")
		assert.ErrorContains(t, second(object.Bcast(ctx, world, "x", root)), "disagree on the call or its root")
		assert.ErrorContains(t, second(object.Allreduce(ctx, world, new("x"), func(_, _ *string) *string { return nil })), "cannot encode")
		assert.ErrorIs(t, second(object.Bcast(ctx, world, "x", size)), mpi.ErrInvalid)

		var err error
		if world.Rank() == culprit {
			_, err = object.Allreduce(ctx, world, 1, func(a, _ int) int { return a })
		} else {
			_, err = object.Allreduce(ctx, world, parts[0], first)
		}
		assert.ErrorContains(t, err, "from rank 3 do not decode as a *string")
		return world.Barrier(ctx)
	})
}

func TestANilCommunicatorOrAnEndedContextIsAnError(t *testing.T) {
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	for name, c := range collectives {
		assert.ErrorIs(t, c.call(t.Context(), nil, partsWith(0, nil)), mpi.ErrInvalid, name)
		mpitest.Run(t, size, func(_ context.Context, world *mpi.Comm) error {
			assert.ErrorIs(t, c.call(ended, world, partsWith(0, nil)), context.Canceled, name)
			return nil
		})
	}
}
