//go:build cgo

package fabric

import (
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// maxFalseAlarms is how often the provider's descriptor may be readable with nothing to do.
const maxFalseAlarms = 16

// Arm implements [mtl.Endpoint].
func (e *endpoint) Arm() mtl.Rest {
	rest := e.mesh.Arm()
	switch {
	case rest != mtl.Sleep || e.broken != nil:
		return rest
	case e.alarm == nil || len(e.stalled) > 0: // nothing announces the end of a refusal
		return mtl.Nap
	}
	idle, err := e.dev.TryWait()
	if err == nil && !idle {
		return mtl.Busy
	}
	if err != nil || e.alarmIsStuck() || e.alarm.Arm() != nil {
		return mtl.Nap
	}
	return mtl.Sleep
}

// alarmIsStuck reports a descriptor that stays readable, as that of net in libfabric 1.17
// does once it has a connection: a rank that slept on it would wake at once, for ever. In
// a transfer the provider moves data with no completion to show, so there it is believed.
func (e *endpoint) alarmIsStuck() bool {
	fd, _ := e.dev.WaitFD()
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); n <= 0 {
		e.falseAlarms = 0
		return false
	}
	e.falseAlarms++
	return e.falseAlarms > maxFalseAlarms && !e.inTransfer()
}

func (e *endpoint) inTransfer() bool {
	for _, p := range e.ports {
		if p.way.Open() && p.busyFrames+p.reads.busy > 0 {
			return true
		}
	}
	return len(e.memory.exposures) > 0
}
