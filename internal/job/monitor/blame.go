package monitor

import "fmt"

// NoRank stands where a rank is expected and there is none.
const NoRank = -1

// A Failure is a reason for a job's end.
type Failure struct {
	Status int    // what the job exits with, from 1 to 255
	Text   string // a sentence that says what happened
	Rank   int    // the rank that failed, or NoRank for a reason that is no rank's
	Lost   int    // the first peer that the rank had lost, or NoRank
}

// Blame follows a failure back through the peers that failing ranks had lost, given the
// failures by rank. The first failure that a launcher hears of need not be the first: a
// process's sockets close before its parent learns of its exit, and a peer can be gone in
// between. If the result has lost a peer, that peer's failure does not explain it.
func Blame(f Failure, failures map[int]Failure) Failure {
	for range len(failures) {
		cause, failed := failures[f.Lost]
		if !failed || cause.Lost == f.Rank {
			break
		}
		f = cause
	}
	return f
}

// Error returns the text, and names the lost peer if there is one.
func (f Failure) Error() string {
	if f.Lost == NoRank {
		return f.Text
	}
	return fmt.Sprintf("%s after losing rank %d", f.Text, f.Lost)
}
