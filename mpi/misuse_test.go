package mpi_test

import (
	"context"
	"io"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/mtl"
)

func TestAJobThatIsNotFromInitRefusesEveryCall(t *testing.T) {
	for _, job := range []*mpi.Job{nil, new(mpi.Job)} {
		assert.ErrorIs(t, job.Close(t.Context()), mpi.ErrInvalid)
		assert.ErrorIs(t, job.Dump(io.Discard), mpi.ErrInvalid)
		assert.ErrorIs(t, job.World().Barrier(t.Context()), mpi.ErrInvalid)
		_, err := mpi.Alloc[int](job, 1)
		assert.ErrorIs(t, err, mpi.ErrInvalid)
		assert.Zero(t, job.Stats())
		assert.Empty(t, job.Transport())
	}
}

func TestANilLinkOrWriterIsInvalid(t *testing.T) {
	var none mtl.Link
	_, err := mpi.Init(t.Context(), mpi.WithLink(func(mtl.Config) (mtl.Link, error) { return none, nil }))
	assert.ErrorIs(t, err, mpi.ErrInvalid)
	mpitest.Run(t, 1, func(_ context.Context, world *mpi.Comm) error {
		assert.ErrorIs(t, world.Job().Dump(nil), mpi.ErrInvalid)
		return nil
	})
}

func TestSendrecvRefusesBuffersThatOverlap(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		s := []int{1, 2, 3, 4}
		swap := func(out, in []int, dst, src int) error {
			_, err := world.Sendrecv(ctx, mpi.Slice(out), dst, 0, mpi.Slice(in), src, 0)
			return err
		}
		assert.ErrorIs(t, swap(s, s, 0, 0), mpi.ErrInvalid)
		assert.ErrorIs(t, swap(s[1:3], s[:2], 0, 0), mpi.ErrInvalid)
		assert.ErrorContains(t, swap(s[:2], s[1:3], 0, 0), "SendrecvReplace")
		assert.NoError(t, swap(s, s, mpi.ProcNull, mpi.ProcNull))
		assert.NoError(t, swap(s[1:1], s, 0, 0))
		assert.NoError(t, swap(s[:2], s[2:], 0, 0))
		assert.Equal(t, []int{1, 2, 1, 2}, s)
		return nil
	})
}

func TestAFirstMistakeNamesItsCure(t *testing.T) {
	s := []int{1, 2}
	buf := mpi.Slice(s)
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		assert.ErrorContains(t, world.Send(ctx, buf, 1, 0), `has only rank 0; if that is the whole job, start more ranks, as with "weft run`)
		assert.ErrorContains(t, world.Send(ctx, buf, -1, 0), "destination rank -1 is negative; use ProcNull")
		assert.ErrorContains(t, world.Send(ctx, buf, mpi.AnySource, 0), "the destination is AnySource")
		assert.ErrorContains(t, world.Send(ctx, buf, 0, mpi.AnyTag), "the tag is AnyTag")
		assert.ErrorContains(t, world.Send(ctx, mpi.Value(&s), 0, 0), "give a slice to Slice and not to Value")
		_, err := world.Sendrecv(ctx, buf, 0, 0, mpi.Slice([]int(nil)), 0, 0)
		assert.ErrorContains(t, err, "16 bytes sent, room for 0; use a buffer as long as the sender's")
		return nil
	})
}

func TestAMessageWithoutItsMatchNamesItsCure(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		buf := mpi.Value(new(int))
		if world.Rank() == 0 {
			assert.NoError(t, world.Bcast(ctx, buf, 0))
			assert.Error(t, world.Job().Close(ctx))
			return nil
		}
		_, err := world.Recv(ctx, buf, 2, 0)
		assert.ErrorContains(t, err, "source rank 2 is not in the communicator, which has ranks 0 to 1")
		_, err = world.Recv(ctx, buf, 0, 0)
		assert.ErrorContains(t, err, "no such message was sent; check that the send has the same tag")
		assert.ErrorContains(t, world.Job().Close(ctx), "in a collective; every rank of a communicator must call each of its collectives")
		return nil
	})
}
