package object_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
	"github.com/weft-hpc/weft/mpi/object"
)

var keepGoing = mpi.WithSetting("KEEP_GOING", "1")

func concat(a, b string) string { return a + b }

func TestADeathLeavesNoSurvivorWaitingInACollective(t *testing.T) {
	const size = 5
	long := strings.Repeat("weft", 1<<16)
	for victim := 1; victim < size; victim++ {
		for _, reduces := range []bool{true, false} {
			mpitest.Run(t, size, func(ctx context.Context, world *mpi.Comm) (err error) {
				switch {
				case world.Rank() == victim:
					if !reduces { // It dies after the first step of Bcast.
						_, err = mpi.Allgatherv[byte](ctx, world, nil)
					}
					mpitest.Kill(world)
					return err
				case reduces:
					_, err = object.Allreduce(ctx, world, "a", concat)
				default:
					_, err = object.Bcast(ctx, world, long, 0)
				}
				assert.ErrorIs(t, err, mpi.ErrPeerLost)
				_, err = world.Agree(ctx, true)
				return err
			}, keepGoing)
		}
	}
}

func TestRevokeReleasesThoseWhoWaitInAllreduceForARankThatGaveUp(t *testing.T) {
	mpitest.Run(t, 4, func(ctx context.Context, world *mpi.Comm) error {
		own, giveUp := context.WithCancel(ctx)
		defer giveUp()
		_, err := object.Allreduce(own, world, "a", func(a, b string) string {
			if world.Rank() == 2 {
				giveUp()
			}
			return a + b
		})
		assert.True(t, errors.Is(err, context.Canceled) || errors.Is(err, mpi.ErrRevoked), "%v", err)
		world.Revoke()
		_, err = world.Agree(ctx, true)
		return err
	})
}
