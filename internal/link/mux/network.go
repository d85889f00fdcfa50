package mux

import (
	"time"

	"github.com/weft-hpc/weft/mtl"
)

const (
	// busyFor is for how long after an event a link is expected to have another.
	busyFor = 20 * time.Microsecond
	// maxPollGap is the longest time for which polls may skip the network link.
	maxPollGap = 100 * time.Microsecond
)

// networkLink is a network link beside shared memory. To poll it takes a system call, which
// costs as much as several local messages. So while the local link is busy and this one is
// not, most polls skip it.
type networkLink struct {
	mtl.Link
	localBusyUntil time.Duration
	busyUntil      time.Duration
	dueAt          time.Duration // no poll skips the link from this time on
	skipped        bool          // the last poll did
}

// poll follows a poll of the local link that began at the time now and found localEvents.
func (n *networkLink) poll(now time.Duration, localEvents int) int {
	if localEvents > 0 {
		n.localBusyUntil = now + busyFor
	}
	if n.skipped = now < n.localBusyUntil && now >= n.busyUntil && now < n.dueAt; n.skipped {
		return 0
	}
	n.dueAt = now + maxPollGap
	events := n.Poll()
	if events > 0 {
		n.busyUntil = now + busyFor
	}
	return events
}

// arm asks for another poll if the last one skipped the link, as Arm must follow a Poll.
// Either way the next poll reaches the link, which ends the effect of Arm.
func (n *networkLink) arm() mtl.Rest {
	if n.dueAt = 0; n.skipped {
		return mtl.Busy
	}
	return n.Arm()
}
