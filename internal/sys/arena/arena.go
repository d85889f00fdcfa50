// Package arena maps memory at addresses that are never unmapped, and never used twice.
//
// The garbage collector cannot see who still holds a slice of mapped memory. So a range that is
// given up gets fresh anonymous pages: its memory goes back to the system, and a late load or
// store neither faults nor reaches other data. Ranges lie side by side, so the kernel merges
// those that were given up into one mapping.
package arena

import (
	"fmt"
	"os"
	"sync"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/errs"
)

const (
	// limit is half of the address space that 64-bit Linux commonly gives a process.
	limit = 1 << 46
	// chunkSize is how much address space is reserved at once, unless a range needs more.
	chunkSize = 1 << 30

	readWrite = unix.PROT_READ | unix.PROT_WRITE
	anonymous = unix.MAP_PRIVATE | unix.MAP_ANONYMOUS | unix.MAP_NORESERVE
)

// addresses hands out the address space of this process.
type addresses struct {
	mu       sync.Mutex
	free     []byte // This is the rest of the last chunk, and cannot be accessed.
	reserved int64
	givenUp  map[uintptr]int // This counts the bytes in each span that is given up in part.
}

var process = addresses{givenUp: map[uintptr]int{}}

// spanSize is the memory that one page of the page table maps. The kernel frees that page only
// when one call replaces the whole span.
var spanSize = os.Getpagesize() * (os.Getpagesize() / 8)

func padded(size int) int { return size + -size&(os.Getpagesize()-1) }

func (a *addresses) take(size int) ([]byte, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if size > len(a.free) {
		if err := a.reserve(padded(size)); err != nil {
			return nil, fmt.Errorf("%w: no addresses are left for %d bytes: %w; reuse windows, as each takes addresses for good", errs.ErrNoBuffer, size, err)
		}
	}
	taken := a.free[:size:size]
	a.free = a.free[padded(size):]
	return taken, nil
}

// reserve replaces the free addresses by at least size others. Under a tight limit on the
// address space, it takes no more than that.
func (a *addresses) reserve(size int) error {
	if int64(size) > limit-a.reserved {
		return fmt.Errorf("%d bytes are taken, and the limit is %d", a.reserved, int64(limit))
	}
	length := max(size, chunkSize)
	chunk, err := unix.MmapPtr(-1, 0, nil, uintptr(length), unix.PROT_NONE, anonymous)
	if err != nil {
		length = size
		if chunk, err = unix.MmapPtr(-1, 0, nil, uintptr(length), unix.PROT_NONE, anonymous); err != nil {
			return err
		}
	}
	if len(a.free) > 0 && unix.MunmapPtr(unsafe.Pointer(&a.free[0]), uintptr(len(a.free))) == nil {
		a.reserved -= int64(len(a.free))
	}
	a.free = unsafe.Slice((*byte)(chunk), length)
	a.reserved += int64(length)
	return nil
}

// giveUp returns a range together with the rest of each span that it was the last to use.
func (a *addresses) giveUp(r Range) Range {
	a.mu.Lock()
	defer a.mu.Unlock()
	first := unsafe.Pointer(&r[0])
	start, end, size := 0, padded(len(r)), padded(len(r))
	for at := -int(uintptr(first) % uintptr(spanSize)); at < size; at += spanSize {
		span := uintptr(first) + uintptr(at)
		if a.givenUp[span] += min(at+spanSize, size) - max(at, 0); a.givenUp[span] == spanSize {
			delete(a.givenUp, span)
			start, end = min(start, at), max(end, at+spanSize)
		}
	}
	return unsafe.Slice((*byte)(unsafe.Add(first, start)), end-start)
}

// Range is memory that [Map] or [MapFile] has returned.
type Range []byte

// Map returns size bytes of zeroed memory, size >= 1, that start on a page.
func Map(size int) (Range, error) { return mapNew(-1, size, anonymous) }

// MapFile is [Map] for the first size bytes of a file, which it shares.
func MapFile(fd, size int) (Range, error) { return mapNew(fd, size, unix.MAP_SHARED) }

func mapNew(fd, size, flags int) (Range, error) {
	r, err := process.take(size)
	if err != nil {
		return nil, err
	}
	if err := Range(r).replace(fd, flags); err != nil {
		return nil, fmt.Errorf("%w: map %d bytes: %w", errs.ErrNoBuffer, size, err)
	}
	return r, nil
}

func (r Range) replace(fd, flags int) error {
	_, err := unix.MmapPtr(fd, 0, unsafe.Pointer(&r[0]), uintptr(len(r)), readWrite, flags|unix.MAP_FIXED)
	return err
}

// Bytes returns the memory.
func (r Range) Bytes() []byte { return r }

// Detach gives the memory back to the system. It is called once. The range stays usable, but may
// turn to zeros at any time.
func (r Range) Detach() {
	_ = process.giveUp(r).replace(-1, anonymous) // It fails only if the kernel is out of memory or mappings, and nothing can mend that.
}

// DetachThen is Detach for a range from [MapFile]. When no goroutine can reach the file through r any
// more, it calls last with another mapping of it. It omits that if the kernel has no room for one.
func (r Range) DetachThen(last func(file []byte)) {
	other, err := unix.MremapPtr(unsafe.Pointer(&r[0]), 0, nil, uintptr(len(r)), unix.MREMAP_MAYMOVE) // An old size of 0 maps it again.
	if r.Detach(); err == nil {
		last(unsafe.Slice((*byte)(other), len(r)))
		_ = unix.MunmapPtr(other, uintptr(len(r))) // It fails only if that is not mapped.
	}
}
