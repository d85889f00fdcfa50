package pml

import (
	"math/bits"
	"time"
)

// protocolTuner chooses between reading and streaming by timing both. On shared memory the
// stream is up to twice as fast between cores that share a cache, and several times
// slower between others; and the scheduler may move a rank at any time.
type protocolTuner [8]sizeClassCost // by length, from 64 KiB

// sizeClassCost holds the costs for one class of lengths, in nanoseconds a byte.
type sizeClassCost struct {
	read, stream float32
	sinceTrial   float32 // spent on the preferred since the other was last tried
}

const (
	// trialShare keeps the time lost in trying the slower way to about 3%.
	trialShare = 32
	// readPenalty is for what the clock does not see: a read that the sender helped with
	// leaves half of the data in the sender's cache, for the program to fetch later.
	readPenalty = 1.4
)

func (r *protocolTuner) class(length int) *sizeClassCost {
	return &r[min(bits.Len(uint(length)>>17), len(r)-1)]
}

// prefersStream tries reading first, and streaming once that has a price.
func (d *sizeClassCost) prefersStream() bool {
	if d.stream == 0 {
		return d.sinceTrial > 4*d.read
	}
	trial := d.sinceTrial > trialShare*max(d.read, d.stream)
	return (d.stream < d.read) != trial
}

func (d *sizeClassCost) learn(streamed bool, length int, took time.Duration) {
	cost, mine, other := float32(took)/float32(length), &d.stream, d.read
	if !streamed {
		cost, mine, other = cost*readPenalty, &d.read, d.stream
	}
	if preferred := other == 0 || *mine != 0 && *mine <= other; !preferred {
		*mine, d.sinceTrial = cost, 0
		return
	}
	if *mine != 0 {
		cost = min(cost, 1.25**mine) // one interruption does not unseat it
	}
	*mine = cost
	d.sinceTrial += cost
}
