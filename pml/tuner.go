package pml

import (
	"math/bits"
	"time"
)

// protocolTuner chooses, for the long messages from one peer, between reading them and having
// them streamed. On shared memory either can be twice as fast as the other. That depends on
// whether the two cores share a cache and on whether the source has just been written, so the
// tuner times both.
//
// It compares the receiver's own work and not whole transfers. It is not asked in an exchange,
// for which see [peer.inExchange].
type protocolTuner struct {
	classes [8]sizeClassCost // They are by length: below 128 KiB, and then for each doubling.

	// Reads run one after another, so each is timed from the end of the last if that is later
	// than its own start. What this rank spent on streaming meanwhile is taken off.
	readClock time.Duration
	streamed  int // bytes packed or unpacked since readClock
}

// sizeClassCost holds the costs for one class of lengths, in nanoseconds a byte. Zero means unknown.
type sizeClassCost struct {
	read, copy float32 // A stream takes one copy at each end.
	untilTrial int     // transfers to go before the slower way is tried again
	trialLeft  int     // transfers to go in the trial under way
	trialKind  transferKind
}

type transferKind bool

const (
	byReading   transferKind = false
	byStreaming transferKind = true
)

const (
	// A trial takes several transfers, because the first ones fill the caches for the others.
	trialLength = 3
	// trialShare keeps the time that trials lose to about 3%.
	trialShare     = 32
	minTrialPeriod = 64
	maxTrialPeriod = 512
	// helpedReadPenalty is for what the clock does not see: a read that the sender helped with leaves
	// half of the data in the sender's cache.
	helpedReadPenalty = 1.4
	// maxRise bounds what one sample can add to a cost, so that an interruption changes no choice.
	maxRise = 1.25
)

func (t *protocolTuner) class(length int) *sizeClassCost {
	return &t.classes[min(bits.Len(uint(length)>>17), len(t.classes)-1)]
}

// choose picks the way for one transfer.
func (c *sizeClassCost) choose() transferKind {
	read, stream := c.read*helpedReadPenalty, c.copy
	best := transferKind(stream > 0 && stream < read)
	if c.untilTrial--; c.untilTrial < 0 && c.read > 0 {
		slowdown := max(read, stream)/max(min(read, stream), 1e-3) - 1
		c.untilTrial, c.trialLeft, c.trialKind = minTrialPeriod, trialLength, !best
		if stream > 0 {
			c.untilTrial = min(max(int(trialShare*trialLength*slowdown), minTrialPeriod), maxTrialPeriod)
		}
	}
	if c.trialLeft > 0 {
		c.trialLeft--
		return c.trialKind
	}
	return best
}

// addSample updates one of the costs with the time that so many bytes took.
func addSample(cost *float32, length int, took time.Duration) {
	sample := float32(max(took, 1)) / float32(length)
	if *cost != 0 {
		sample = min(sample, maxRise**cost)
	}
	*cost = sample
}

// startRead notes a read that has been queued.
func (t *protocolTuner) startRead(now time.Duration, othersPending bool) {
	if !othersPending {
		t.readClock, t.streamed = now, 0
	}
}

// endRead learns from a read of so many bytes.
func (t *protocolTuner) endRead(now time.Duration, length int) {
	c, took := t.class(length), now-t.readClock
	addSample(&c.read, length, max(took-time.Duration(float32(t.streamed)*c.copy), took/4))
	t.readClock, t.streamed = now, 0
}
