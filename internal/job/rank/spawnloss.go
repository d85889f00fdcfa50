package rank

import (
	"fmt"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

// spawnLossDelay lets the launcher end the job first, or the program report an error of its own.
const spawnLossDelay = time.Second

// abortingOnSpawnLoss returns a peerError that also aborts the job when this rank loses a parent
// or a child. Slurm and Open MPI 5 run spawned ranks as a job apart, and let either side outlive
// the other's failure. The launchers of weft's own need no such help.
func (r *Rank) abortingOnSpawnLoss(peerError func(rank int, why error) error) func(int, error) error {
	if _, launched := r.Boot().(boot.Spawner); !launched || monitor.Observed() || r.Settings.KeepGoing {
		return peerError
	}
	var first sync.Once
	return func(rank int, why error) error {
		if r.Joiner.IsParentOrChild(rank) {
			first.Do(func() { time.AfterFunc(spawnLossDelay, func() { r.abortForSpawnLoss(why) }) })
		}
		return peerError(rank, why)
	}
}

func (r *Rank) abortForSpawnLoss(why error) {
	if !r.Engine.Closed() {
		r.abortNow(1, fmt.Errorf("it has lost a rank that its job spawned, or that spawned its job: %w", why))
	}
}
