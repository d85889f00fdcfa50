package rank_test

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/internal/job/settings"
)

func TestAnOrderlyCloseIsNoLoss(t *testing.T) {
	const size = 4
	for range 50 {
		launcher := local.NewJob(size)
		var running sync.WaitGroup
		for id := range size {
			running.Go(func() {
				var r rank.Rank
				err := r.Open(t.Context(), launcher.Option(id).Then(rank.WithSetting("TRANSPORT", settings.Auto)), func(peer int, why error) error {
					t.Errorf("rank %d lost rank %d: %v", id, peer, why)
					return why
				})
				if assert.NoError(t, err) {
					assert.NoError(t, r.Engine.Close(t.Context()))
				}
			})
		}
		running.Wait()
	}
}
