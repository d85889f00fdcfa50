package launch

import (
	"fmt"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/monitor"
)

// A failure is a reason for a job's end, and the status to exit with.
type failure struct {
	status int
	err    error
	rank   *rank // the rank that failed, or nil
}

func failed(r *rank, status int, format string, args ...any) *failure {
	return &failure{status, fmt.Errorf("%s %s", r.name(), fmt.Sprintf(format, args...)), r}
}

// exitFailure returns the failure of a rank that has exited, or nil if it ended well.
func (j *job) exitFailure(r *rank) *failure {
	switch {
	case r.signal != 0 && r.signal == j.interrupted:
		return &failure{r.status, interruption(r.signal), r}
	case r.signal != 0:
		return failed(r, r.status, "was killed by %s", signalName(r.signal))
	case r.status != 0:
		return failed(r, r.status, "exited with status %d", r.status)
	case r.phase == beforeInit || r.phase == afterClose:
		return nil
	case j.underDebugger(r):
		return failed(r, StatusFailure, "had not called Close when its debugger quit")
	}
	return failed(r, StatusFailure, "exited without calling Close")
}

// record notes a failure, unless there has been one.
func (j *job) record(status int, err error) {
	if j.failure == nil {
		j.failure = &failure{status: status, err: err}
	}
}

// rankFailed notes a rank's failure and, if it is the first, starts the job's end.
func (j *job) rankFailed(f *failure) {
	if j.holdFailure(f) {
		return
	}
	if r := f.rank; r.failure == nil && !r.terminated {
		r.failure = f
	}
	j.fail(f)
}

// fail starts the job's end after a short delay, unless there has been a failure.
func (j *job) fail(f *failure) {
	if j.failure == nil {
		j.failure = f
		if !j.LeaveRunning {
			j.term = time.After(termDelay)
		}
	}
}

// withoutLoss describes f for other nodes, and leaves out the peer that its rank may have lost.
func (f *failure) withoutLoss() monitor.Failure {
	described := monitor.Failure{Status: f.status, Text: f.err.Error(), Rank: monitor.NoRank, Lost: monitor.NoRank}
	if f.rank != nil {
		described.Rank = f.rank.id
	}
	return described
}

// rankFailures returns the failures of our ranks, once they have been disconnected.
func (j *job) rankFailures() map[int]monitor.Failure {
	failures := map[int]monitor.Failure{}
	for _, r := range j.ranks {
		if r.failure != nil {
			f := r.failure.withoutLoss()
			f.Lost = r.lost
			failures[r.id] = f
		}
	}
	return failures
}

// rootCause returns the failure among those of our ranks that is to blame for f.
func (j *job) rootCause(f *failure, failures map[int]monitor.Failure) *failure {
	if f == nil || f.rank == nil || f.rank.failure == nil {
		return f
	}
	blamed := monitor.Blame(failures[f.rank.id], failures)
	culprit := slices.IndexFunc(j.ranks, func(r *rank) bool { return r.id == blamed.Rank })
	if f = j.ranks[culprit].failure; blamed.Lost != monitor.NoRank {
		return &failure{f.status, fmt.Errorf("%w after losing rank %d", f.err, blamed.Lost), f.rank}
	}
	return f
}

func signalStatus(sig unix.Signal) int { return 128 + int(sig) }

func interruption(sig unix.Signal) error {
	if sig == unix.SIGINT {
		return ErrInterrupted
	}
	return fmt.Errorf("the job was ended by %s", signalName(sig))
}

func signalName(sig unix.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return sig.String()
}
