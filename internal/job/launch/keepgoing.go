package launch

import (
	"fmt"

	"golang.org/x/sys/unix"
)

// Under [Options.KeepGoing] the death of a rank that has been through Init is no failure of the job.
// An abort still is, and so is a status that a survivor exits with after Close.

// outlives reports whether the job goes on without a rank that has ended badly, and says so if it does.
func (j *job) outlives(f *failure) bool {
	r := f.rank
	died := r.phase == afterInit || r.phase == afterClose && r.signal != 0
	joining := r.world != nil && r.world.state != joined // Its death is then for Spawn to report.
	if !j.KeepGoing || !died || joining || r.disconnected || j.failure != nil || j.interrupted != 0 {
		return false
	}
	if j.firstDeath == nil {
		j.firstDeath = f
	}
	j.output.print(fmt.Appendf(nil, "weft: %v; the job keeps going\n", f.err))
	return true
}

// result returns why the job has failed, or why no rank of this host has survived, or nil.
func (j *job) result() *failure {
	if f := j.firstDeath; j.failure == nil && f != nil && !j.survived {
		return &failure{status: f.status, err: fmt.Errorf("%w, and no rank on this host has survived", f.err)}
	}
	return j.failure
}

// leavesAlone reports whether this node is being shut down, as a preempted machine is, while the others keep going.
func (j *job) leavesAlone() bool {
	return j.KeepGoing && (j.interrupted == unix.SIGTERM || j.interrupted == unix.SIGHUP)
}
