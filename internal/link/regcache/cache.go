// Package regcache keeps the slices that a program uses again and again registered with an RDMA
// card, so that their transfers register nothing.
//
// A card holds pages, not addresses, so a registration is good only while the same pages stay
// behind its addresses. No hook tells a Go program when they change. These rules make sure that
// they do not:
//
//   - Only Go's heap is cached. Any other mapping may be replaced unseen.
//   - An entry pins its object. The runtime gives back only the pages of free memory, so those of
//     an entry stay, and its key never reaches another object.
//   - No entry lets a peer write. One lets peers read only if that very memory was exposed.
//
// An entry also keeps its object from being collected. So a slice is admitted only at its second
// use, and is dropped soon after its last.
package regcache

import (
	"io"
	"math"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	maxEntries = 256
	// A slice that is used less often than this spends a small part of its time on registration.
	maxIdle = 500 * time.Millisecond
	// lockedShare is the part of RLIMIT_MEMLOCK that a cache may take, as a divisor. The card's
	// queues and buffers count against that limit too, and cannot do without.
	lockedShare = 8
)

// Cache holds a link's registrations, which are of type R. The caller serializes all calls.
type Cache[R io.Closer] struct {
	// MaxIdle is how long an entry outlasts its last use, and MaxBytes bounds the sum of
	// the entries' lengths. [New] sets both.
	MaxIdle  time.Duration
	MaxBytes int

	register func(b []byte, exposed bool) (R, error)
	entries  []*Entry[R] // oldest first
	bytes    int
	history  history

	timer   *time.Timer
	ticking bool        // the timer is set, or has set due
	due     atomic.Bool // an entry may have been idle for MaxIdle
}

// Entry is one cached registration.
type Entry[R io.Closer] struct {
	Region R

	cache     *Cache[R]
	memory    []byte
	pin       runtime.Pinner
	exposed   bool // peers may read it
	retired   bool
	users     int
	idleSince time.Time
}

// New returns an empty cache. register must allow all local access to b, and reads by peers if
// exposed is true. wake asks for a [Cache.Poll], from another goroutine.
func New[R io.Closer](register func(b []byte, exposed bool) (R, error), wake func()) *Cache[R] {
	var locked unix.Rlimit
	_ = unix.Getrlimit(unix.RLIMIT_MEMLOCK, &locked) // If it fails, nothing is cached.
	c := &Cache[R]{MaxIdle: maxIdle, MaxBytes: int(min(locked.Cur/lockedShare, math.MaxInt)), register: register}
	c.timer = time.AfterFunc(math.MaxInt64, func() {
		c.due.Store(true)
		wake()
	})
	return c
}

// Acquire returns an entry that covers b, which is not empty, and that peers can read if exposed
// is true. It returns nil if the caller must register b for this transfer alone.
func (c *Cache[R]) Acquire(b []byte, exposed bool) *Entry[R] {
	for _, e := range slices.Backward(c.entries) {
		if e.covers(b) && (e.exposed || !exposed) && !e.retired {
			e.users++
			return e
		}
	}
	if len(b) > c.MaxBytes || !c.history.repeats(b) || !c.makeRoom(len(b)) {
		return nil
	}
	e := &Entry[R]{cache: c, memory: b, exposed: exposed, users: 1}
	e.pin.Pin(&b[0])
	var err error
	if e.Region, err = c.register(b, exposed); err != nil {
		e.pin.Unpin()
		return nil
	}
	c.entries, c.bytes = append(c.entries, e), c.bytes+len(b)
	return e
}

func address(b []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(b))) }

func (e *Entry[R]) covers(b []byte) bool {
	return len(b) <= len(e.memory) && address(b)-address(e.memory) <= uintptr(len(e.memory)-len(b))
}

// makeRoom drops idle entries until another of n bytes fits, and reports whether it does.
func (c *Cache[R]) makeRoom(n int) bool {
	for len(c.entries) == maxEntries || n > c.MaxBytes-c.bytes {
		e := c.longestIdle()
		if e == nil {
			return false
		}
		c.drop(e)
	}
	return true
}

func (c *Cache[R]) longestIdle() (found *Entry[R]) {
	for _, e := range c.entries {
		if e.users == 0 && (found == nil || e.idleSince.Before(found.idleSince)) {
			found = e
		}
	}
	return found
}

// Release ends the use that [Cache.Acquire] began.
func (e *Entry[R]) Release() {
	c := e.cache
	switch e.users--; {
	case e.users > 0:
	case e.retired:
		c.drop(e)
	default:
		e.idleSince = time.Now()
		if !c.ticking {
			c.ticking = true
			c.timer.Reset(c.MaxIdle)
		}
	}
}

// Retire is Release for an entry whose key must not be used again. It is dropped as soon as its
// other users have released it.
func (e *Entry[R]) Retire() {
	e.retired = true
	e.Release()
}

// Poll drops the entries that have been idle for too long.
func (c *Cache[R]) Poll() {
	if c.due.Load() {
		c.expire()
	}
}

func (c *Cache[R]) expire() {
	c.due.Store(false)
	for e := c.longestIdle(); e != nil; e = c.longestIdle() {
		if left := c.MaxIdle - time.Since(e.idleSince); left > 0 {
			c.timer.Reset(left)
			return
		}
		c.drop(e)
	}
	c.ticking = false
}

// Trim drops all idle entries, to free locked memory, and reports whether there were any.
func (c *Cache[R]) Trim() (dropped bool) {
	for e := c.longestIdle(); e != nil; e = c.longestIdle() {
		c.drop(e)
		dropped = true
	}
	return dropped
}

// Close drops all entries. The card must have ended their transfers.
func (c *Cache[R]) Close() {
	c.timer.Stop()
	for len(c.entries) > 0 {
		c.drop(c.entries[0])
	}
}

// drop unpins the memory only if the card has let go of it.
func (c *Cache[R]) drop(e *Entry[R]) {
	c.entries = slices.DeleteFunc(c.entries, func(other *Entry[R]) bool { return other == e })
	c.bytes -= len(e.memory)
	if e.Region.Close() != nil {
		Leak(&e.pin)
		return
	}
	e.pin.Unpin()
}

var leaked struct {
	sync.Mutex
	pins []*runtime.Pinner
}

// Leak keeps memory pinned for good, because it could not be deregistered. The card, and a peer
// that has the key, may still reach it, so Go must not put anything else there.
func Leak(pin *runtime.Pinner) {
	leaked.Lock()
	defer leaked.Unlock()
	leaked.pins = append(leaked.pins, pin)
}
