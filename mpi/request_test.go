package mpi_test

import (
	"context"
	"runtime"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

func liveHeap() int {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestAPendingRequestKeepsNoDroppedOneAlive(t *testing.T) {
	mpitest.Run(t, 1, func(ctx context.Context, world *mpi.Comm) error {
		start := func() mpi.Request { return world.Irecv(mpi.Join(), mpi.ProcNull, 0) }
		assert.NoError(t, mpi.WaitAll(ctx, start(), start(), start()))
		world.Irecv(mpi.Join(), 0, 0)
		before := liveHeap()
		for range 100_000 {
			start()
			first, second := start(), start()
			if err := mpi.WaitAll(ctx, second, first); err != nil {
				return err
			}
		}
		assert.Less(t, liveHeap()-before, 2<<20)
		return nil
	})
}

// The race detector is what judges this.
func TestRanksMayCollectRequestsThatBelongToNoJobAtOnce(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		for range 200 {
			err := mpi.WaitAll(ctx, world.Isend(mpi.Join(), mpi.ProcNull, 0), mpi.Message{}.Irecv(mpi.Join()))
			assert.ErrorIs(t, err, mpi.ErrInvalid)
		}
		return nil
	})
}
