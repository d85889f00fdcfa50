package rank

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

// abortTime bounds the wait for a rank's peers to hear of an abort.
const abortTime = time.Second

func (r *Rank) keepsGoing() bool { return r.Engine != nil && r.Settings.KeepGoing }

// Crash ends this rank with an exit status, and the whole job unless that keeps going. It does not return.
func (r *Rank) Crash(code int, why error) {
	r.profile.Finish(why)
	if r.keepsGoing() && r.launch.Abort == nil {
		r.sayWhy(why)
		os.Exit(boot.FailureStatus(code))
	}
	r.Abort(code, why)
}

func (r *Rank) sayWhy(why error) { fmt.Fprintf(os.Stderr, "weft: rank %d: %v\n", r.Boot().Rank(), why) }

// abortSurvivors is Abort in a job that keeps going, where this rank's exit would not end the
// others. A rank that they have declared lost ends only itself. It does not return.
func (r *Rank) abortSurvivors(code int, why error) {
	if r.sayWhy(why); !r.Engine.Expelled() {
		r.Boot().Abort(code, why.Error())
		r.spreadAbort(r.Joiner.Number(r.Boot().Rank()), boot.FailureStatus(code))
	}
	os.Exit(boot.FailureStatus(code))
}

func (r *Rank) spreadAbort(rank, status int) {
	ctx, cancel := context.WithTimeout(context.Background(), abortTime)
	defer cancel()
	r.Engine.Abort(ctx, rank, status)
}

// followAbort ends this rank after another's abort. "weft run" may not have heard of that, so it is
// told, and ends the process with the usual grace. Any other launcher may leave it running, and is not
// told again: Open MPI 5's mpirun can hang if several ranks abort at once.
func (r *Rank) followAbort(rank, status int) {
	<-r.opened
	why := fmt.Errorf("rank %d aborted the job with status %d", rank, status)
	r.spreadAbort(rank, status)
	r.profile.Finish(why)
	if monitor.Observed() {
		r.Boot().Abort(status, why.Error())
		return
	}
	r.sayWhy(why)
	os.Exit(boot.FailureStatus(status))
}
