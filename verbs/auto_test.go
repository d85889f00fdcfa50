//go:build rdma

package verbs_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
)

func TestAutoFindsTheDeviceAndItPassesItsTrial(t *testing.T) {
	const size = 4
	launcher := local.NewJob(size)
	launcher.Host = func(rank int) int { return rank }
	var wg sync.WaitGroup
	for id := range size {
		launch := launcher.Launch(id)
		launch.AutoLink = nil
		wg.Go(func() {
			if job, err := mpi.Init(t.Context(), mpi.Option(rank.WithLaunch(launch))); assert.NoError(t, err) {
				assert.Equal(t, "verbs", job.Transport())
				assert.NoError(t, job.World().Barrier(t.Context()))
				assert.NoError(t, job.Close(t.Context()))
			}
		})
	}
	wg.Wait()
}
