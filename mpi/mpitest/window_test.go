package mpitest

import (
	"context"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

func TestADeadlockOnLocksNamesTheirHolders(t *testing.T) {
	err := run(2, func(ctx context.Context, world *mpi.Comm) error {
		w, err := mpi.NewWindow[int](ctx, world, 0)
		if err != nil {
			return err
		}
		return errors.Join(w.Lock(ctx, 1-world.Rank()), world.Barrier(ctx), w.Lock(ctx, world.Rank()))
	}, nil, hasty)
	require.ErrorContains(t, err, "a cycle: rank 0 waits for rank 1 to release the lock that it holds on rank 0")
	require.ErrorContains(t, err, "rank 1 waits for rank 0 to release the lock that it holds on rank 1")
}
