package mpi

import (
	"errors"
	"fmt"
	"math"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Alloc returns n zeroed elements outside Go's heap, registered with the network
// once, so that messages to and from them pay for no registration. T must hold no
// pointers. The memory is never freed, and stays usable after Close: allocate
// long-lived buffers, not one for each message.
func Alloc[T any](j *Job, n int) ([]T, error) {
	size := raw.SizeOf[T]()
	switch err := Slice([]T(nil)).Err(); {
	case err != nil:
		return nil, err
	case !j.joined():
		return nil, errNoJob
	case n < 0 || size > 0 && n > math.MaxInt/size:
		return nil, errs.Invalid("cannot allocate n = %d elements of %d bytes", n, size)
	case j.rank.Engine.Closed():
		return nil, fmt.Errorf("allocate: %w", ErrClosed)
	case n*size == 0:
		return make([]T, n), nil
	}
	b, err := unix.Mmap(-1, 0, n*size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, fmt.Errorf("allocate %d bytes: %w: %w", n*size, ErrNoBuffer, err)
	}
	if err := j.rank.Engine.Register(b); err != nil {
		return nil, errors.Join(fmt.Errorf("register %d bytes: %w", n*size, err), unix.Munmap(b))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n), nil
}
