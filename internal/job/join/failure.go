package join

import (
	"context"
	"errors"
	"io/fs"
	"os/exec"
	"slices"

	"github.com/weft-hpc/weft/internal/errs"
)

// sentinels are the errors that [errors.Is] still finds in an error from another rank.
var sentinels = []error{
	errs.ErrInvalid, errs.ErrPeerLost, errs.ErrNoBuffer, errs.ErrClosed, context.Canceled, context.DeadlineExceeded,
	fs.ErrNotExist, fs.ErrPermission, exec.ErrNotFound, errs.ErrRevoked,
}

// A failure is an error on its way to other ranks.
type failure struct {
	Text  string
	Wraps []int // indexes into sentinels
}

// newFailure returns nil for a nil error.
func newFailure(err error) *failure {
	if err == nil {
		return nil
	}
	f := &failure{Text: err.Error()}
	for i, sentinel := range sentinels {
		if errors.Is(err, sentinel) {
			f.Wraps = append(f.Wraps, i)
		}
	}
	return f
}

func (f *failure) Error() string { return f.Text }

// Is reports whether the original error wrapped target.
func (f *failure) Is(target error) bool {
	i := slices.IndexFunc(sentinels, func(sentinel error) bool { return sentinel == target })
	return i >= 0 && slices.Contains(f.Wraps, i)
}

// orNil keeps a nil pointer from becoming an error that is not nil.
func (f *failure) orNil() error {
	if f == nil {
		return nil
	}
	return f
}
