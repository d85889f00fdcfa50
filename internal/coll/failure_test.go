package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/pml"
)

// One rank has another length, often across a switch point. Every rank must
// return, with ErrInvalid or the right result, and leave no message behind.
func TestRanksThatDisagreeOnALengthFailAndDoNotHang(t *testing.T) {
	lengths := []int{0, 1, 2, 5, 21, 100}
	for i, size := range orIfShort([]int{2, 3, 6, 9}, []int{2, 5}) {
		protocol := rank.WithSetting("PROTOCOL", []string{"auto", "stream"}[i%2])
		job{size, layouts[max(0, i-1)], tinyLimits, protocol}.runOnEachPath(t, func(ctx context.Context, world member) error {
			random := rand.New(rand.NewPCG(5, uint64(size)))
			for _, c := range collectives {
				for _, usual := range lengths {
					for _, n := range lengths {
						odd, root := random.IntN(size), random.IntN(size)
						if n == usual || c.traits&findsLengths != 0 {
							continue
						}
						if world.rank != odd {
							n = usual
						}
						if err := expectDisagreement(ctx, world, func(comm *coll.Group) error { return c.try(ctx, comm, n, root, false) }); err != nil {
							return fmt.Errorf("%s of %d with rank %d the odd one: %w", c.name, n, odd, err)
						}
					}
				}
			}
			return nil
		})
	}
}

// The area's section is nearly full, so only the longer posts move on to the next one. The
// longest fill a whole ring, and so wait for room.
func TestRanksThatDisagreeOnALengthFailWhereverTheyAreInTheArea(t *testing.T) {
	lengths, filler := []int{1, 21, 500}, tinySharing.Area.Section-64
	for _, j := range []job{sharingJob(2, oneHost), sharingJob(3, oneHost), sharingJob(5, inBlocks)} {
		j.run(t, func(ctx context.Context, world member) error {
			for _, c := range collectives {
				if !slices.Contains([]string{"Bcast", "Reduce", "Allreduce", "Gather", "Scatter", "Allgather", "Alltoall"}, c.name) {
					continue
				}
				for i := range len(lengths) * 2 * world.size {
					usual, step, odd := i%3, 1+i/3%2, i/6
					n := lengths[usual]
					if world.rank == odd {
						n = lengths[(usual+step)%3]
					}
					if err := expectDisagreement(ctx, world, func(comm *coll.Group) error {
						return errors.Join(coll.Bcast(ctx, comm, mpi.Slice(make([]byte, filler)), 0), c.try(ctx, comm, n, 0, false))
					}); err != nil {
						return fmt.Errorf("%s of %d with rank %d the odd one: %w", c.name, n, odd, err)
					}
				}
			}
			return errLeftOver
		})
	}
}

func expectDisagreement(ctx context.Context, world member, call func(*coll.Group) error) error {
	comm, err := coll.Dup(ctx, world.Group)
	if err != nil {
		return err
	}
	failed := 0
	if err := call(comm); errors.Is(err, mpi.ErrInvalid) {
		failed = 1
		if coll.Barrier(ctx, comm) == nil {
			return errors.New("a collective succeeded after one had failed")
		}
	} else if err != nil {
		return err
	}
	if failed, err = coll.AllreduceValue(ctx, world.Group, failed, mpi.Sum); err == nil && failed == 0 {
		return errors.New("no rank noticed")
	}
	return err
}

func TestDisagreementsThatMessageSizesHide(t *testing.T) {
	job{size: 2, layout: oneHost, limits: tinyLimits}.run(t, func(ctx context.Context, world member) error {
		rank := world.rank
		for name, call := range []func(*coll.Group) error{
			func(c *coll.Group) error { // counts with one sum
				counts := []int{1 + rank, 2 - rank}
				return coll.ReduceScatterv(ctx, c, make([]int, counts[rank]), make([]int, 3), counts, mpi.Sum)
			},
			func(c *coll.Group) error { // calls with one pattern
				if v := []int{1, 2}; rank == 0 {
					return coll.Allreduce(ctx, c, v[:1], v[:1], mpi.Sum)
				}
				return coll.Alltoall(ctx, c, make([]int, 2), make([]int, 2))
			},
			func(c *coll.Group) error { // one rank's call was refused, and it went on to the next
				v := []int{1}
				if rank == 0 {
					assert.ErrorIs(t, coll.Allreduce(ctx, c, v, v, nil), mpi.ErrInvalid)
				}
				return coll.Allreduce(ctx, c, v, v, mpi.Sum)
			},
		} {
			assert.NoError(t, expectDisagreement(ctx, world, call), name)
		}
		return nil
	})
}

func TestAPartOfNoWholeElementsIsTruncated(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		if world.Rank() == 1 {
			_, err := mpi.Allgatherv(ctx, world, make([]byte, 10))
			return err
		}
		parts, err := mpi.Allgatherv(ctx, world, []int64{1})
		assert.ErrorIs(t, err, mpi.ErrTruncated)
		assert.Nil(t, parts)
		return nil
	})
}

// Rank 1 alone has a low limit. The others return too, and no message is left over.
func TestAResultPastTheLimitIsRefused(t *testing.T) {
	const limit = 90000
	for name, call := range map[string]func(context.Context, *mpi.Comm, []byte) error{
		"Gatherv": func(ctx context.Context, c *mpi.Comm, b []byte) error {
			return second(mpi.Gatherv(ctx, c, b[:len(b)/3], 1))
		},
		"Allgatherv": func(ctx context.Context, c *mpi.Comm, b []byte) error {
			return second(mpi.Allgatherv(ctx, c, b[:len(b)/3]))
		},
		"Scatterv": func(ctx context.Context, c *mpi.Comm, b []byte) error {
			return second(mpi.Scatterv(ctx, c, [][]byte{nil, b, b}, 0))
		},
		"Alltoallv": func(ctx context.Context, c *mpi.Comm, b []byte) error {
			return second(mpi.Alltoallv(ctx, c, [][]byte{nil, b[:len(b)/3], b}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			defer stop()
			launcher := local.NewJob(3)
			var running sync.WaitGroup
			for rank, most := range []int{1 << 30, limit, 1 << 30} {
				running.Go(func() {
					job, err := mpi.Init(ctx, mpi.Option(launcher.Option(rank)), mpi.WithTransport("auto"),
						mpi.WithSetting("PROTOCOL", "stream"), mpi.WithSetting("MAX_ALLOC", fmt.Sprint(most)))
					assert.NoError(t, err)
					assert.NoError(t, call(ctx, job.World(), make([]byte, limit)))
					if err := call(ctx, job.World(), make([]byte, limit+3)); rank == 1 {
						assert.ErrorIs(t, err, mpi.ErrNoBuffer)
						assert.ErrorContains(t, err, "WEFT_MAX_ALLOC")
					} else if err != nil {
						assert.ErrorContains(t, err, "WEFT_MAX_ALLOC")
					}
					assert.NoError(t, job.Close(ctx))
				})
			}
			running.Wait()
		})
	}
}

func second[T any](_ T, err error) error { return err }

func TestBadArgumentsAreNamedAndStartNothing(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, c *mpi.Comm) error {
		var none *mpi.Comm
		var noContext context.Context
		s, me := make([]int, 8), c.Rank()
		a, b, pointers := s[:4], s[4:], make([]*int, 2)
		keep := func(_, _ []*int) {}
		for i, bad := range []struct {
			err  error
			want string
		}{
			{none.Barrier(ctx), "communicator is nil"},
			{new(mpi.Comm).Barrier(ctx), "communicator is nil"},
			{second(none.Dup(ctx)), "communicator is nil"},
			{second(none.Split(ctx, 0, 0)), "communicator is nil"},
			{second(none.SplitShared(ctx)), "communicator is nil"},
			{second(mpi.AllreduceValue(ctx, none, 1, mpi.Sum)), "communicator is nil"},
			{second(mpi.Scatterv[int](ctx, none, nil, 0)), "communicator is nil"},
			{c.Barrier(noContext), "ctx is nil"},

			{c.Bcast(ctx, mpi.Slice(a), 2), "root 2"},
			{c.Bcast(ctx, mpi.Slice(a), mpi.ProcNull), "root"},
			{mpi.Reduce(ctx, c, a, b, mpi.Sum, -1), "root -1"},
			{mpi.Gather(ctx, c, a, b[:2], 2), "root 2"},
			{mpi.Scatter(ctx, c, a[:2], b, 2), "root 2"},
			{mpi.GathervInto(ctx, c, a, b, nil, 2), "root 2"},
			{mpi.ScattervInto(ctx, c, a, b, nil, 2), "root 2"},
			{second(mpi.Gatherv(ctx, c, a, 2)), "root 2"},
			{second(mpi.Scatterv(ctx, c, [][]int{a, b}, 2)), "root 2"},

			{mpi.Allreduce(ctx, c, a, b, nil), "op is nil"},
			{mpi.Reduce(ctx, c, a, b, nil, 0), "op is nil"},
			{mpi.Exscan(ctx, c, a, b, nil), "op is nil"},
			{mpi.ReduceScatter(ctx, c, a[:2], b, nil), "op is nil"},
			{mpi.ReduceScatterv(ctx, c, a[:2], b, []int{2, 2}, nil), "op is nil"},
			{second(mpi.AllreduceValue(ctx, c, 1, nil)), "op is nil"},

			{c.Bcast(ctx, mpi.Slice(pointers), 0), "buf"},
			{mpi.Allreduce(ctx, c, pointers, pointers, keep), "element type"},
			{second(mpi.AllreduceValue(ctx, c, pointers[0], keep)), "element type"},
			{mpi.Gather(ctx, c, pointers, pointers[:1], 0), "element type"},
			{mpi.Allgather(ctx, c, pointers, pointers[:1]), "element type"},
			{mpi.AllgathervInto(ctx, c, pointers, pointers[:1], []int{1, 1}), "element type"},
			{mpi.Alltoall(ctx, c, pointers, pointers), "element type"},
			{mpi.AlltoallvInto(ctx, c, pointers, nil, pointers, nil), "element type"},
			{second(mpi.Allgatherv(ctx, c, []string{})), "element type"},
			{second(mpi.Alltoallv(ctx, c, [][]string{nil, nil})), "element type"},

			{mpi.Allreduce(ctx, c, a[:3], b, mpi.Sum), "dst has 3"},
			{mpi.Reduce(ctx, c, nil, b, mpi.Sum, me), "dst has 0"},
			{mpi.Gather(ctx, c, a, b[:1], me), "dst has 4"},
			{mpi.Scatter(ctx, c, a[:1], b[:3], me), "src has 3"},
			{mpi.Allgather(ctx, c, a, b), "dst has 4"},
			{mpi.Alltoall(ctx, c, a[:3], b[:3]), "src has 3"},
			{mpi.ReduceScatter(ctx, c, a, b, mpi.Sum), "src has 4"},
			{mpi.ReduceScatterv(ctx, c, a, b, []int{2, 2}, mpi.Sum), "dst has 4"},
			{mpi.AllgathervInto(ctx, c, a, b, []int{4}), "counts has 1"},
			{mpi.AllgathervInto(ctx, c, a, b, []int{-1, 5}), "counts[0] is -1"},
			{mpi.AllgathervInto(ctx, c, a, b, []int{1, math.MaxInt}), "counts add up to more"},
			{mpi.AllgathervInto(ctx, c, a, b[:1], []int{2, 2}), "mine has 1"},
			{mpi.GathervInto(ctx, c, a, b[:1], []int{1, 1}, me), "counts add up to 2"},
			{mpi.ScattervInto(ctx, c, a[:1], b, []int{2, 2}, me), "dst has 1"},
			{mpi.AlltoallvInto(ctx, c, a, []int{2, 1}, b, []int{2, 2}), "dstCounts add up to 3"},
			{mpi.AlltoallvInto(ctx, c, a, []int{2, 2}, b, nil), "srcCounts has 0"},
			{mpi.AlltoallvInto(ctx, c, a, []int{1, 3}, b, []int{2, 2}), "sends itself"},
			{second(mpi.Alltoallv(ctx, c, [][]int{a})), "parts has 1"},
			{second(mpi.Scatterv(ctx, c, [][]int{a}, me)), "parts has 1"},

			{mpi.Allreduce(ctx, c, s[1:5], a, mpi.Sum), "overlap"},
			{mpi.Scan(ctx, c, a, s[3:7], mpi.Sum), "overlap"},
			{mpi.Alltoall(ctx, c, a, s[2:6]), "overlap"},
			{mpi.Allgather(ctx, c, a, s[1:3]), "src overlaps dst"},
			{mpi.ReduceScatter(ctx, c, s[3:5], a, mpi.Sum), "dst overlaps src"},
			{mpi.AlltoallvInto(ctx, c, a, []int{2, 2}, a, []int{2, 2}), "overlap"},
		} {
			assert.ErrorIs(t, bad.err, mpi.ErrInvalid, i)
			assert.ErrorContains(t, bad.err, bad.want, i)
		}
		return c.Barrier(ctx)
	})
}

func TestACollectiveThatEveryRankRefusesAsOverlappingHarmsNothing(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		sum, err := mpi.AllreduceValue(ctx, world, 1, func(acc, in []int) {
			overlapping := make(chan error)
			go func() { overlapping <- world.Barrier(ctx) }()
			assert.ErrorIs(t, <-overlapping, mpi.ErrInvalid)
			mpi.Sum(acc, in)
		})
		assert.Equal(t, 2, sum)
		return errors.Join(err, world.Barrier(ctx))
	})
}

func TestPanicInAnOpBreaksOnlyItsCommunicator(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		comm, err := world.Dup(ctx)
		assert.PanicsWithValue(t, "op", func() { _, _ = mpi.AllreduceValue(ctx, comm, 1, func(_, _ []int) { panic("op") }) })
		assert.ErrorContains(t, comm.Barrier(ctx), "panicked")
		return errors.Join(err, world.Barrier(ctx))
	})
}

// Rank 1 never joins. With no send buffered, all that rank 0 offers is withdrawn.
func TestEndedContextLeavesNothingPendingAndBreaksOnlyCollectives(t *testing.T) {
	job{2, oneHost, tinyLimits, rank.WithSetting("PROTOCOL", "stream")}.run(t, func(ctx context.Context, world member) error {
		for _, c := range collectives {
			comm, err := coll.Dup(ctx, world.Group)
			if err != nil {
				return err
			}
			if world.rank == 0 {
				brief := cancelOnceWaiting(ctx, world.engine)
				assert.ErrorIs(t, c.try(brief, comm, 3, 0, false), context.Canceled)
				stats := world.engine.Stats()
				assert.Zero(t, stats.Sends+stats.Receives, c.name)
				assert.ErrorContains(t, coll.Barrier(ctx, comm), "earlier collective")
			}
			peer := 1 - world.rank
			if _, err := comm.Comm().Sendrecv(ctx, mpi.Buffer{}, peer, 0, mpi.Buffer{}, peer, 0); err != nil {
				return err
			}
		}
		return nil
	})
}

func cancelOnceWaiting(ctx context.Context, engine *pml.Engine) context.Context {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for r := engine.Report(); len(r.Sends)+len(r.Receives) == 0 && ctx.Err() == nil; r = engine.Report() {
			time.Sleep(time.Millisecond)
		}
	}()
	return ctx
}

func TestEndedContextOrClosedJobFailsEvenALoneRank(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		comm, err := world.Dup(ctx)
		ended, cancel := context.WithCancel(ctx)
		cancel()
		assert.ErrorIs(t, comm.Barrier(ended), context.Canceled)
		assert.NoError(t, world.Job().Close(ctx))
		assert.ErrorIs(t, world.Barrier(ctx), mpi.ErrClosed)
		return err
	})
}
