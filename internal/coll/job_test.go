package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pml"
)

// layout places ranks on pretended hosts.
type layout struct {
	name string
	host func(rank int) int
}

var (
	oneHost    = layout{"OneHost", func(int) int { return 0 }}
	inBlocks   = layout{"Blocks", func(rank int) int { return rank / 3 }}
	uneven     = layout{"UnevenBlocks", func(rank int) int { return 100 - bits.Len(uint(rank)) }}
	roundRobin = layout{"RoundRobin", func(rank int) int { return rank % 3 }}
	scattered  = layout{"Scattered", func(rank int) int { return bits.OnesCount(uint(rank)) }}
	layouts    = []layout{oneHost, inBlocks, uneven, roundRobin, scattered}
)

// tinyLimits bring every algorithm within reach of a few elements.
var tinyLimits = coll.Limits{Short: 4 * affineSize, Segment: 10 * affineSize, Block: 3 * affineSize, Bruck: affineSize, Direct: 3}

var builtins = coll.NewBuiltins(mpi.Sum[int], mpi.Prod[int], mpi.Min[int], mpi.Max[int])

// orIfShort returns the second value with -short, which the race detector runs under.
func orIfShort[T any](full, short T) T {
	if testing.Short() {
		return short
	}
	return full
}

// job describes a job whose ranks are goroutines.
type job struct {
	size   int
	layout layout
	limits coll.Limits
	option rank.Option
}

// member is one rank's part in a job.
type member struct {
	*coll.Group // of the world
	rank, size  int
	engine      *pml.Engine
}

// errLeftOver is how a rank ends well in a job that leaves messages behind on purpose.
var errLeftOver = errors.New("messages are left over")

// run calls body on every rank. That Close gives no error shows that the collectives
// left no message behind.
func (j job) run(t testing.TB, body func(context.Context, member) error) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	launcher := local.NewJob(j.size)
	launcher.Host = j.layout.host
	failures := make([]error, j.size)
	var running sync.WaitGroup
	for id := range j.size {
		running.Go(func() {
			if err := j.runRank(ctx, launcher.Option(id), body); err != nil && !errors.Is(err, context.Canceled) {
				failures[id] = fmt.Errorf("rank %d of %d, %s: %w", id, j.size, j.layout.name, err)
				cancel()
			}
		})
	}
	running.Wait()
	require.NoError(t, errors.Join(failures...))
	require.NoError(t, ctx.Err())
}

func (j job) runRank(ctx context.Context, launch rank.Option, body func(context.Context, member) error) error {
	var r rank.Rank
	option := launch.Then(rank.WithSetting("TRANSPORT", "auto")).Then(j.option)
	if err := r.Open(ctx, option, func(_ int, why error) error { return errors.Join(mpi.ErrPeerLost, why) }); err != nil {
		return err
	}
	world := coll.New(coll.Config{
		WorldSize: j.size, Host: j.layout.host,
		Builtins: builtins, MaxAlloc: r.Settings.MaxAlloc, Limits: j.limits,
	}, r.Engine.World())
	switch err := body(ctx, member{world, r.Boot().Rank(), j.size, r.Engine}); {
	case errors.Is(err, errLeftOver):
		_ = r.Engine.Close(ctx) // It reports those messages.
		return nil
	case err != nil:
		return err
	}
	return r.Engine.Close(ctx)
}
