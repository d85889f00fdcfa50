package mesh

import "time"

// A burst is the packets for one peer, from a Commit(true) to the next [Mesh.Flush]. Its first packet
// leaves at once as a rule, since the caller may go on to compute. But a program that exchanges halos
// starts a few sends and waits for them straight away. If sending a frame takes a system call, that
// is much quicker with all of them in one frame.
const (
	// frameCost is about what it takes to send a short frame through the kernel.
	frameCost = 4 * time.Microsecond
	// maxHeldFrame is the longest frame that waits for a second packet. A longer one
	// is better on its way while the next is being sent.
	maxHeldFrame = 16 << 10
	// maxBalance is how far the balance goes from zero, unless a packet has really been delayed.
	maxBalance = 8 * frameCost
)

// burstPredictor decides whether to hold a burst's first packet. It keeps a balance of what
// holding saves and what it delays, and holds while that is positive. A packet that is held in error
// leaves with the next Flush, and no other is held until later bursts would have made up for the delay.
type burstPredictor struct {
	balance  time.Duration
	start    time.Duration // of the burst under way, or zero if that does not count
	followed bool          // The burst has a second packet.
}

func (b *burstPredictor) holds() bool { return b.balance > 0 }

func (b *burstPredictor) begin(now time.Duration) { b.start, b.followed = now, false }

func (b *burstPredictor) end(now time.Duration) {
	gain := b.start - now
	if b.followed {
		gain += frameCost
	}
	if !b.holds() {
		gain = max(gain, min(0, -maxBalance-b.balance))
	}
	b.balance, b.start = min(b.balance+gain, maxBalance), 0
}
