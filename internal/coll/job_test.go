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

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/mpi"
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

// onHosts is mpitest.Run with a layout. That Close gives no error shows that the
// collectives left no message behind.
func onHosts(t *testing.T, size int, l layout, body func(context.Context, *mpi.Comm) error, opts ...mpi.Option) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	defer cancel()
	launcher := local.NewJob(size)
	launcher.Host = l.host
	failures := make([]error, size)
	var running sync.WaitGroup
	for rank := range size {
		running.Go(func() {
			job, err := mpi.Init(ctx, append([]mpi.Option{mpi.Option(launcher.Option(rank)), mpi.WithTransport("auto")}, opts...)...)
			if err == nil {
				err = body(ctx, job.World())
			}
			if err == nil {
				err = job.Close(ctx)
			}
			if err != nil && !errors.Is(err, context.Canceled) {
				failures[rank] = fmt.Errorf("rank %d of %d, %s: %w", rank, size, l.name, err)
				cancel()
			}
		})
	}
	running.Wait()
	require.NoError(t, errors.Join(failures...))
	require.NoError(t, ctx.Err())
}
