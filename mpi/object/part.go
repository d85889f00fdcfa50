package object

import (
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// A part is what one rank gives another in a collective: a gob stream, or a report that there
// is no value. A rank that fails sends reports and takes all its steps, so that nobody waits for it.
//
// A report is reportMark, an index into causes, and the text of an error.
const reportMark = 0 // No gob stream begins with it.

// causes are the errors that a report keeps. Any other counts as the first.
var causes = []error{mpi.ErrInvalid, mpi.ErrNoBuffer, mpi.ErrPeerLost}

// reportedError is another rank's failure.
type reportedError struct {
	text  string
	cause error
}

func (e *reportedError) Error() string { return e.text }
func (e *reportedError) Unwrap() error { return e.cause }

// report returns the part that tells of err. It names this rank, unless err is itself a report.
func report(c *mpi.Comm, err error) []byte {
	cause := slices.IndexFunc(causes, func(cause error) bool { return errors.Is(err, cause) })
	part := []byte{reportMark, byte(max(cause, 0))}
	if _, passedOn := errors.AsType[*reportedError](err); !passedOn {
		part = fmt.Appendf(part, "on rank %d: ", c.Rank())
	}
	return append(part, err.Error()...)
}

// encodePart returns a part even if it fails.
func encodePart[T any](c *mpi.Comm, v T) ([]byte, error) {
	part, err := encode(v)
	if err != nil {
		return report(c, err), err
	}
	return part, nil
}

// encodeParts returns a part for each rank even if it fails, and the first error.
func encodeParts[T any](c *mpi.Comm, values []T) (parts [][]byte, first error) {
	parts = make([][]byte, c.Size())
	if len(values) != len(parts) {
		first = fmt.Errorf("%w: parts has %d values for %d ranks", mpi.ErrInvalid, len(values), len(parts))
		for rank := range parts {
			parts[rank] = report(c, first)
		}
		return parts, first
	}
	for rank, v := range values {
		var err error
		if parts[rank], err = encodePart(c, v); err != nil && first == nil {
			first = fmt.Errorf("parts[%d]: %w", rank, err)
		}
	}
	return parts, first
}

func decodePart[T any](part []byte, src int) (T, error) {
	if len(part) < 2 || part[0] != reportMark || int(part[1]) >= len(causes) {
		return decode[T](part, src)
	}
	return *new(T), &reportedError{string(part[2:]), causes[part[1]]}
}

// decodeParts decodes a part from each rank.
func decodeParts[T any](parts [][]byte) ([]T, error) {
	values := make([]T, len(parts))
	for rank, part := range parts {
		var err error
		if values[rank], err = decodePart[T](part, rank); err != nil {
			return nil, err
		}
	}
	return values, nil
}
