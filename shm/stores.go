package shm

import (
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// Between cores that share a cache, a long packet is best written with ordinary stores.
// Between others, as on two sockets or two chiplets, it arrives twice as fast by way of
// memory, with stores that bypass the cache. Neither a virtual machine nor a rank that is not
// bound knows which holds, and it may change at any time. So a writer times both from time
// to time, each on one half of a packet.

const (
	minBypassed     = 6 << 10 // A shorter packet does not repay the wait for memory.
	packetsPerTrial = 32
	maxLead         = 2 // One kind of store leads by at most so many trials, so a change is soon followed.
)

// storeChooser keeps the score of the trials.
type storeChooser struct {
	bypassLead int // This is the trials that bypassing has won, less those that it has lost.
	untilTrial int
}

// bypasses reports whether a packet of n bytes is better written past the cache.
func (s *storeChooser) bypasses(n int) bool { return n >= minBypassed && s.bypassLead > 0 }

// trialDue reports whether the next packet of n bytes will be used for a trial.
func (s *storeChooser) trialDue(n int) bool {
	return n >= minBypassed && s.untilTrial == 0 && cpu.CanBypassCache
}

func (s *storeChooser) score(cached, bypassed time.Duration) {
	s.untilTrial = packetsPerTrial
	if bypassed < cached {
		s.bypassLead = min(s.bypassLead+1, maxLead)
	} else {
		s.bypassLead = max(s.bypassLead-1, 1-maxLead)
	}
}

// Copy implements [mtl.Copier].
func (c *conn) Copy(room, src []byte) { c.out.fill(room, src) }

func (w *writer) fill(room, src []byte) {
	switch n := len(src); {
	case w.stores.trialDue(n):
		w.fillAsTrial(room, src)
		return
	case w.stores.bypasses(n):
		cpu.CopyBypassingCache(room[:n], src)
	default:
		cpu.CopyShared(room, src)
	}
	if len(src) >= minBypassed && w.stores.untilTrial > 0 {
		w.stores.untilTrial--
	}
}

func (w *writer) fillAsTrial(room, src []byte) {
	half := len(src) / 2
	w.fence.Add(1)
	start := cpu.Now()
	cpu.CopyShared(room[:half], src)
	w.fence.Add(1)
	middle := cpu.Now()
	cpu.CopyBypassingCache(room[half:len(src)], src[half:])
	w.fence.Add(1)
	w.stores.score(middle-start, cpu.Now()-middle)
}
