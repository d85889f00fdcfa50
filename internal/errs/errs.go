// Package errs holds the sentinel errors that package mpi exports, so that every
// layer below it can wrap the same values.
package errs

import (
	"errors"
	"fmt"
)

// The sentinels are documented in package mpi.
var (
	ErrTruncated = errors.New("message truncated")
	ErrCanceled  = errors.New("operation canceled")
	ErrPeerLost  = errors.New("peer lost")
	ErrNoBuffer  = errors.New("no buffer space")
	ErrClosed    = errors.New("job closed")
	ErrRevoked   = errors.New("communicator revoked")
	ErrInvalid   = errors.New("invalid argument")
)

// Invalid returns an error that wraps [ErrInvalid]. The text names the argument.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}
