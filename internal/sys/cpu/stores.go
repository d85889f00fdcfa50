package cpu

import (
	"sync/atomic"
	"time"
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

// StoreChooser keeps one writer's score of the trials. The zero value is ready for use.
type StoreChooser struct {
	bypassLead int // This is the trials that bypassing has won, less those that it has lost.
	untilTrial int
	fence      atomic.Uint32
}

// Bypasses reports whether a packet of n bytes is better written past the cache.
func (s *StoreChooser) Bypasses(n int) bool { return n >= minBypassed && s.bypassLead > 0 }

// TrialDue reports whether the next packet of n bytes will be used for a trial.
func (s *StoreChooser) TrialDue(n int) bool {
	return n >= minBypassed && s.untilTrial == 0 && CanBypassCache
}

func (s *StoreChooser) score(cached, bypassed time.Duration) {
	s.untilTrial = packetsPerTrial
	if bypassed < cached {
		s.bypassLead = min(s.bypassLead+1, maxLead)
	} else {
		s.bypassLead = max(s.bypassLead-1, 1-maxLead)
	}
}

// Copy copies src to room, which is at least as long, and which another core will read.
func (s *StoreChooser) Copy(room, src []byte) {
	switch n := len(src); {
	case s.TrialDue(n):
		s.copyAsTrial(room, src)
		return
	case s.Bypasses(n):
		CopyBypassingCache(room[:n], src)
	default:
		CopyShared(room, src)
	}
	if len(src) >= minBypassed && s.untilTrial > 0 {
		s.untilTrial--
	}
}

func (s *StoreChooser) copyAsTrial(room, src []byte) {
	half := len(src) / 2
	s.fence.Add(1)
	start := Now()
	CopyShared(room[:half], src)
	s.fence.Add(1)
	middle := Now()
	CopyBypassingCache(room[half:len(src)], src[half:])
	s.fence.Add(1)
	s.score(middle-start, Now()-middle)
}
