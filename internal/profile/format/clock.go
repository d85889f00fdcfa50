package format

import "time"

// Aligned returns the Unix time, by rank 0's clock, of an instant of r's. The function lookup
// returns another rank's tables, or nil. A rank that has none, or has no samples, is taken to agree
// with rank 0.
func (r *Rank) Aligned(at time.Duration, lookup func(rank int) *Rank) int64 {
	t := r.Start + int64(at)
	for r != nil && len(r.Clock) > 0 && r.Clock[0].Peer < r.Rank {
		t += int64(r.offset(time.Duration(t - r.Start)))
		r = lookup(r.Clock[0].Peer)
	}
	return t
}

// offset lies on the line between the first and the last sample, since clocks drift.
func (r *Rank) offset(at time.Duration) time.Duration {
	first, last := r.Clock[0], r.Clock[len(r.Clock)-1]
	from, to := first.significant(), last.significant()
	if last.At <= first.At {
		return from
	}
	return from + time.Duration(float64(to-from)*float64(min(max(at, first.At), last.At)-first.At)/float64(last.At-first.At))
}

// significant returns zero for an offset that the round trip alone can explain. The hosts' own
// clocks are then likely to be better than the sample.
func (s ClockSample) significant() time.Duration {
	if s.Offset.Abs() <= s.RoundTrip/2 {
		return 0
	}
	return s.Offset
}
