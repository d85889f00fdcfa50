package mpi

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

// Errors wrap these, for [errors.Is].
var (
	// ErrTruncated means that a message was longer than its buffer.
	ErrTruncated = errs.ErrTruncated
	// ErrCanceled means that an operation was withdrawn before it matched.
	ErrCanceled = errs.ErrCanceled
	// ErrPeerLost means that a rank died or cannot be reached. See [PeerError].
	ErrPeerLost = errs.ErrPeerLost
	// ErrNoBuffer means that a limit was reached. No message was sent or received,
	// except by a collective. The error names the setting, if there is one.
	ErrNoBuffer = errs.ErrNoBuffer
	// ErrClosed means that this rank, or the one waited for, has called Close.
	ErrClosed = errs.ErrClosed
	// ErrRevoked means that a rank has called [Comm.Revoke] on the communicator.
	ErrRevoked = errs.ErrRevoked
	// ErrInvalid means a bad argument or setting, which the error names.
	ErrInvalid = errs.ErrInvalid
)

// PeerError is the loss of a rank. For errors.Is, it is [ErrPeerLost].
type PeerError struct {
	Rank int // in the world, whichever communicator was in use; -1 for a rank of another job
	why  error
}

// newPeerError also tells "weft run", which then blames that rank and not this one.
func (j *Job) newPeerError(rank int, why error) error {
	directory := j.rank.Joiner
	if number := directory.Number(rank); number >= 0 {
		monitor.NoteLost(number)
	}
	if rank >= directory.Size {
		return &PeerError{Rank: -1, why: fmt.Errorf("rank %d of another job: %w", directory.RankInItsJob(rank), why)}
	}
	return &PeerError{Rank: rank, why: why}
}

func (e *PeerError) Error() string {
	if e.why == nil {
		return fmt.Sprintf("%v: rank %d", ErrPeerLost, e.Rank)
	}
	if e.Rank < 0 {
		return fmt.Sprintf("%v: %v", ErrPeerLost, e.why)
	}
	return fmt.Sprintf("%v: rank %d: %v", ErrPeerLost, e.Rank, e.why)
}

// Is reports whether target is [ErrPeerLost].
func (e *PeerError) Is(target error) bool { return target == ErrPeerLost }

// Unwrap returns how the loss was noticed.
func (e *PeerError) Unwrap() error { return e.why }
