package mpitest

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mpi"
)

func TestSpawnedRanksRunTheBodyAndCanSpawn(t *testing.T) {
	var ended atomic.Int32
	Run(t, 2, func(ctx context.Context, world *mpi.Comm) (err error) {
		defer ended.Add(1)
		all := world.Job().Parent()
		if all == nil {
			if all, err = world.Spawn(ctx, 1, mpi.Command{Path: "a", Ranks: 1}, mpi.Command{Path: "b", Ranks: 2}); err != nil {
				return err
			}
		}
		if all.Size() == 5 {
			if all, err = all.Spawn(ctx, 3, mpi.Command{Path: "c", Ranks: 1}); err != nil {
				return err
			}
		}
		assert.Equal(t, []int{2, 2, 3, 3, 3, 1}[all.Rank()], world.Size())
		sum, err := mpi.AllreduceValue(ctx, all, all.Rank(), mpi.Sum)
		assert.Equal(t, 15, sum)
		return err
	})
	require.EqualValues(t, 6, ended.Load())
}

// withChild is the body of a job of one rank that spawns another, after which both call f.
func withChild(f body) body {
	return func(ctx context.Context, world *mpi.Comm) (err error) {
		both := world.Job().Parent()
		if both == nil {
			if both, err = world.Spawn(ctx, 0, mpi.Command{Path: "child", Ranks: 1}); err != nil {
				return err
			}
		}
		return f(ctx, both)
	}
}

func TestASpawnedRanksErrorFailsTheTest(t *testing.T) {
	err := run(1, withChild(func(ctx context.Context, both *mpi.Comm) error {
		if both.Rank() == 1 {
			return errors.New("no input")
		}
		return await(ctx, both, 1, 0)
	}), nil, defaultLimits)
	require.EqualError(t, err, "rank 1: no input")
}

func TestADeadlockWithASpawnedRankIsExplained(t *testing.T) {
	err := run(1, withChild(func(ctx context.Context, both *mpi.Comm) error { return await(ctx, both, 1-both.Rank(), 5) }), nil, hasty)
	require.ErrorContains(t, err, "a cycle: rank 0 waits to receive from rank 1 (tag 5), rank 1 waits to receive from rank 0 (tag 5)")
}

func TestBadCommandsAreRefusedOnEveryRank(t *testing.T) {
	Run(t, 3, func(ctx context.Context, world *mpi.Comm) error {
		for _, bad := range []struct {
			why  string
			cmds []mpi.Command
		}{
			{"no command", nil},
			{"no Path", []mpi.Command{{Ranks: 1}}},
			{"command 1 has Ranks 0", []mpi.Command{{Path: "a", Ranks: 1}, {Path: "a"}}},
			{"over the limit", []mpi.Command{{Path: "a", Ranks: 1 << 62}, {Path: "a", Ranks: 1 << 62}}},
			{"not NAME=value", []mpi.Command{{Path: "a", Ranks: 1, Env: []string{"=1"}}}},
			{"NUL", []mpi.Command{{Path: "a", Ranks: 1, Args: []string{"\x00"}}}},
			{"twice", []mpi.Command{{Path: "a", Ranks: 1, Info: map[string]string{"wdir": "/", " WDIR": "/"}}}},
		} {
			_, err := world.Spawn(ctx, 2, bad.cmds...)
			assert.ErrorIs(t, err, mpi.ErrInvalid)
			assert.ErrorContains(t, err, bad.why)
		}
		_, err := world.Spawn(ctx, 3, mpi.Command{Path: "a", Ranks: 1})
		assert.ErrorIs(t, err, mpi.ErrInvalid)
		return world.Barrier(ctx)
	})
}

// Ranks of other jobs are numbered from the world's size up, and 8 is past the first byte of a set of ranks.
func TestASpawnedRankIsNoMemberOfItsParentsWorld(t *testing.T) {
	const parents = 8
	Run(t, parents, func(ctx context.Context, world *mpi.Comm) error {
		if all := world.Job().Parent(); all != nil {
			defer Kill(world)
			_, err := all.Agree(ctx, true) // All parents have returned from Spawn.
			return err
		}
		window, err := mpi.NewWindow[int](ctx, world, 1)
		if err != nil {
			return err
		}
		all, err := world.Spawn(ctx, 0, mpi.Command{Path: "child", Ranks: 1})
		if err != nil {
			return err
		}
		_, member := all.RankIn(world, parents)
		assert.False(t, member)
		_, err = all.Agree(ctx, true)
		assert.NoError(t, err)
		_, err = all.Recv(ctx, mpi.Buffer{}, parents, 0)
		assert.ErrorIs(t, err, mpi.ErrPeerLost)

		assert.Empty(t, world.Lost())
		_, err = world.Sendrecv(ctx, mpi.Buffer{}, (world.Rank()+1)%parents, 0, mpi.Buffer{}, mpi.AnySource, 0)
		assert.NoError(t, err)
		ok, err := world.Agree(ctx, true)
		assert.True(t, ok)
		return errors.Join(err, window.Close(ctx))
	}, mpi.WithSetting("KEEP_GOING", "1"))
}
