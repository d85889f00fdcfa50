// Package hugepage moves memory that other processes keep copying into transparent huge pages.
//
// To copy between two processes, the kernel looks up and pins every page of the other one. With
// pages of 4 KiB that is a third of the copy's time, and with huge pages it is almost nothing.
//
// A move changes no byte and no address. It may add up to 2 MiB to the memory that the process
// holds, as it would on a host that always uses huge pages. Nothing is moved on a host whose
// setting for them is "never", or in memory that the program has barred from them.
package hugepage

import (
	"bytes"
	"os"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// size is that of a huge page where an ordinary one has 4 KiB. A region is the memory that one would cover.
const size = 2 << 20

const (
	// A move takes from half a millisecond to several, so it must be likely to pay. A region is
	// moved once so many of its bytes have been copied, and again after as many more. That costs
	// microseconds if it is still in one piece, and mends it if Go has since released a part.
	bytesBeforeMove = 64 << 20
	// bytesBeforeRetry follows a move that failed because a copy was under way.
	bytesBeforeRetry = bytesBeforeMove / 16
	// For each nanosecond that a move took, so many bytes must be copied before the next. Moves
	// then take at most about a fifth of the time of the copies, even where they are slow.
	bytesPerNanosecond = 32
)

// A Promoter counts the bytes that are copied in each region, and moves the busy ones. Its zero
// value is ready, and it is safe for concurrent use.
type Promoter struct {
	mu      sync.Mutex
	regions [256]region // A region takes the place of any other that has the same index here.
	owed    int64       // the bytes to be copied before the next move
}

type region struct {
	number uintptr // its address divided by size
	copied int
}

// NoteCopy is called before another process copies from or to b, which is pinned.
func (p *Promoter) NoteCopy(b []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.owed = max(p.owed-int64(len(b)), 0)
	start := uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	for at, end := start, start+uintptr(len(b)); at < end; at += size - at%size {
		r := &p.regions[at/size%uintptr(len(p.regions))]
		if r.number != at/size {
			*r = region{number: at / size}
		}
		r.copied += int(min(end-at, size-at%size))
		if r.copied >= bytesBeforeMove && p.owed == 0 && allowed() {
			p.move(r)
		}
	}
}

// move ignores other failures, such as that of a kernel before 6.1: copies are then only slower.
func (p *Promoter) move(r *region) {
	began := time.Now()
	_, _, errno := unix.Syscall(unix.SYS_MADVISE, r.number*size, size, unix.MADV_COLLAPSE)
	p.owed, r.copied = time.Since(began).Nanoseconds()*bytesPerNanosecond, 0
	if errno == unix.EAGAIN {
		r.copied = bytesBeforeMove - bytesBeforeRetry
	}
}

// allowed reads the host's setting, which MADV_COLLAPSE would ignore.
var allowed = sync.OnceValue(func() bool {
	setting, err := os.ReadFile("/sys/kernel/mm/transparent_hugepage/enabled")
	return err == nil && !bytes.Contains(setting, []byte("[never]")) && os.Getpagesize() == 4096
})
