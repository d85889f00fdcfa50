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
