package rma

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// mutex is a spin lock in an area, which is held for microseconds at most. It passes on when its
// holder's process ends. The kernel is asked about that, and not a link: the one who waits may be
// within a poll, and a rank that a link has given up may still be writing.
type mutex struct{ holder uint64 }

// holder is a process id above a rank in the window. It is never zero.
type holder uint64

func newHolder(rank int) holder { return holder(processID())<<32 | holder(rank) }

func (h holder) process() int { return int(h >> 32) }
func (h holder) rank() int    { return int(uint32(h)) }

// processID is this process's number in /proc, through which the ranks of a host attach their memory.
var processID = sync.OnceValue(func() int {
	name, _ := os.Readlink("/proc/self")
	if id, err := strconv.Atoi(name); err == nil {
		return id
	}
	return os.Getpid()
})

// hasEnded reports whether the holder's process is gone, or is a zombie.
func (h holder) hasEnded() bool {
	if h.process() == processID() {
		return false
	}
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", h.process()))
	if err != nil {
		return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ESRCH)
	}
	return bytes.HasPrefix(stat[bytes.LastIndexByte(stat, ')')+1:], []byte(" Z")) // The state follows the name.
}

func (m *mutex) tryLock(self holder) bool {
	return atomic.CompareAndSwapUint64(&m.holder, 0, uint64(self))
}

func (m *mutex) unlock() { cpu.StoreRelease(&m.holder, 0) }

func (m *mutex) unlockIfHeldBy(h holder) { atomic.CompareAndSwapUint64(&m.holder, uint64(h), 0) }

// lock returns the holder that died with the mutex, or zero.
func (m *mutex) lock(self holder) (dead holder) {
	if !m.tryLock(self) {
		dead, _ = m.wait(context.Background(), self) // It fails only when its context ends.
	}
	return dead
}

const (
	mutexSpins  = 64                     // A waiter tries so many times before it yields its core.
	mutexYields = 200                    // It yields so many times before it sleeps between tries.
	mutexSleep  = 200 * time.Microsecond // By then the holder is not running, and may be stopped or dead.
)

// wait is the rest of lock after a failed tryLock. It gives up if ctx ends.
func (m *mutex) wait(ctx context.Context, self holder) (dead holder, err error) {
	for tries := 0; ; tries++ {
		switch other := holder(atomic.LoadUint64(&m.holder)); {
		case other == 0:
			if m.tryLock(self) {
				return 0, nil
			}
		case tries < mutexSpins:
			cpu.Pause()
		case tries < mutexSpins+mutexYields:
			runtime.Gosched()
			cpu.Yield()
		case other.hasEnded() && atomic.CompareAndSwapUint64(&m.holder, uint64(other), uint64(self)):
			return other, nil
		case ctx.Err() != nil:
			return 0, ctx.Err()
		default:
			time.Sleep(mutexSleep)
		}
	}
}
