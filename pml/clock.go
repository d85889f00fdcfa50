package pml

import (
	"context"
	"sync"
	"time"

	"github.com/weft-hpc/weft/internal/profile"
)

// A rank that takes a profile compares its clock with that of its parent in a binomial tree, so
// no rank answers more than the logarithm of their number. Every engine answers, with or without a
// profile, and whatever its program is doing.

const (
	clockRoundTrips = 8
	clockTimeout    = time.Second
)

// clockState is the round trip that is under way.
type clockState struct {
	asked    int64 // This is this rank's clock when the question left.
	answer   int64 // This is the parent's, or 0.
	answered int64 // This is this rank's when the answer came.
	atClose  sync.Once
}

// SampleClock adds the quickest of some round trips to the profile. It gives up on a parent
// that is lost or does not answer. One goroutine at a time may call it.
func (e *Engine) SampleClock(ctx context.Context) {
	parent := e.cfg.Rank & (e.cfg.Rank - 1)
	if e.cfg.Host(parent) == e.cfg.Host(e.cfg.Rank) {
		if e.cfg.Rank > 0 { // They have one clock, but that need not be rank 0's.
			e.profile.AddClockSample(parent, 0, 0)
		}
		return
	}
	ctx, cancel := context.WithTimeout(ctx, clockTimeout)
	defer cancel()
	e.driver.Enter()
	defer e.driver.Leave()
	var offset, quickest int64
	for i, c := 0, &e.clock; i < clockRoundTrips && !e.closing; i++ {
		p := e.peer(parent)
		c.asked, c.answer = profile.Clock(), 0
		p.sendControl(control{kind: askTime, offset: c.asked})
		if e.until(ctx, func() bool { return c.answer != 0 || p.lost != nil }) != nil || c.answer == 0 {
			break
		}
		if trip := c.answered - c.asked; quickest == 0 || trip < quickest {
			offset, quickest = c.answer-c.asked-trip/2, trip
		}
	}
	if quickest > 0 {
		e.profile.AddClockSample(parent, time.Duration(offset), time.Duration(quickest))
	}
}

func (p *peer) onClockPacket(packet *control) {
	switch c := &p.engine.clock; {
	case packet.kind == askTime:
		p.sendControl(control{kind: tellTime, offset: packet.offset, size: profile.Clock()})
	case packet.offset == c.asked: // Otherwise it is the answer to a question that has timed out.
		c.answer, c.answered = packet.size, profile.Clock()
	}
}
