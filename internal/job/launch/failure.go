package launch

import (
	"fmt"
	"time"

	"golang.org/x/sys/unix"
)

// A failure is a reason for a job's end, and the status to exit with.
type failure struct {
	status int
	err    error
	rank   *rank // the rank that failed, or nil
}

func failed(r *rank, status int, format string, args ...any) *failure {
	return &failure{status, fmt.Errorf("rank %d %s", r.id, fmt.Sprintf(format, args...)), r}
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
	case r.phase != beforeInit && r.phase != afterClose:
		return failed(r, StatusFailure, "exited without calling Close")
	}
	return nil
}

// record notes a failure, unless there has been one.
func (j *job) record(status int, err error) {
	if j.failure == nil {
		j.failure = &failure{status: status, err: err}
	}
}

// rankFailed notes a rank's failure and, if it is the first, starts the job's end.
func (j *job) rankFailed(f *failure) {
	if r := f.rank; r.failure == nil && !r.terminated {
		r.failure = f
	}
	if j.failure == nil {
		j.failure = f
		if !j.KeepGoing {
			j.term = time.After(termDelay)
		}
	}
}

// rootCause follows a failure back through the peers that failing ranks had lost.
// The first failure that we hear of need not be the first: a process's sockets
// close before its parent learns of its exit, and a peer can be gone in between.
func (j *job) rootCause(f *failure) *failure {
	for range j.ranks {
		if f == nil || f.rank == nil || f.rank.lost == nil {
			break
		}
		peer := f.rank.lost
		if peer.failure == nil || peer.lost == f.rank {
			return &failure{f.status, fmt.Errorf("%w after losing rank %d", f.err, peer.id), f.rank}
		}
		f = peer.failure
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
