package portals

import (
	"time"

	"github.com/weft-hpc/weft/mtl"
)

// Counted in polls, which on shared memory alone take some tens of nanoseconds.
const (
	nearWarmth = 512 // for which an event on the near link promises another
	farWarmth  = 256 // likewise on the far link
	farSkips   = 128 // between looks at the clock
)

// farPause is how long a cold far link may go unpolled.
const farPause = 100 * time.Microsecond

// farLink is a network link beside shared memory. Polling it is a system call,
// several times the cost of a local message, so while all the traffic is local it
// is polled seldom. When neither link has traffic, or this one has, it is polled
// every time.
type farLink struct {
	mtl.Link
	nearWarm, farWarm, skips int
	armed, skipped           bool
	polled                   time.Time
}

// sitsOut reports whether this poll skips the link without a look at the clock. It is
// small enough to inline, as it lies on the way of every local message.
func (f *farLink) sitsOut(nearEvents int) bool {
	if nearEvents > 0 {
		f.nearWarm = nearWarmth
	}
	f.nearWarm--
	f.skips--
	f.skipped = f.nearWarm > 0 && f.skips > 0
	return f.skipped
}

func (f *farLink) poll() int {
	f.nearWarm = max(f.nearWarm, 0)
	if f.nearWarm > 0 && f.farWarm == 0 && !f.armed {
		f.skips = farSkips
		if f.skipped = time.Since(f.polled) < farPause; f.skipped {
			return 0
		}
		f.polled = time.Now()
	}
	f.armed, f.farWarm = false, max(f.farWarm-1, 0)
	events := f.Poll()
	if events > 0 {
		f.farWarm, f.skips = farWarmth, 0
	}
	return events
}

// arm asks for another Poll if the last was skipped, as Arm must follow one.
func (f *farLink) arm() mtl.Rest {
	if f.skipped {
		f.nearWarm = 0
		return mtl.Busy
	}
	f.armed, f.skips = true, 0
	return f.Arm()
}
