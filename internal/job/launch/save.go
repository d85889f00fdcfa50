package launch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/internal/job/monitor"
)

// saveTimeout is how long ranks have to save their profiles before a signal that ends the job.
const saveTimeout = 10 * time.Second

// saving is what a rank has said of its profile.
type saving struct {
	done    chan struct{} // This is closed once the rank has saved, or has gone.
	unsaved atomic.Bool
	asked   bool
}

// note is called by the goroutine that reads the rank's monitor.
func (s *saving) note(unsaved bool) {
	if s.done == nil && unsaved {
		s.done = make(chan struct{})
		s.unsaved.Store(true)
	} else if !unsaved && s.unsaved.Swap(false) {
		close(s.done)
	}
}

// letRanksSave returns when the ranks that take a profile have saved it. It asks each only once.
func (j *job) letRanksSave(except *rank) {
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	deadline, _ := ctx.Deadline()
	var asked []*rank
	for _, r := range j.ranks {
		if r != except && !r.exited && !r.saving.asked && r.saving.unsaved.Load() && !readProcessState(r.pid).stopped {
			r.saving.asked = true
			_ = r.monitor.SetWriteDeadline(deadline)
			if monitor.AskToSave(r.monitor) == nil {
				asked = append(asked, r)
			}
		}
	}
	for _, r := range asked {
		select {
		case <-r.saving.done:
		case <-ctx.Done():
		}
	}
}
