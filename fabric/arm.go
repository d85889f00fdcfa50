//go:build cgo

package fabric

import (
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// maxSpuriousWakeups is how often in a row the provider's descriptor may be readable with
// nothing to do, before the rank stops sleeping on it.
const maxSpuriousWakeups = 16

// Arm implements [mtl.Endpoint].
func (e *endpoint) Arm() mtl.Rest {
	rest := e.mesh.Arm()
	switch {
	case rest != mtl.Sleep || e.broken != nil:
		return rest
	case e.notifier == nil || len(e.stalled) > 0: // no event says that the provider has room again
		return mtl.Nap
	}
	idle, err := e.dev.TryWait()
	if err == nil && !idle {
		return mtl.Busy
	}
	if err != nil || e.waitFDIsStuck() || e.notifier.Arm() != nil {
		return mtl.Nap
	}
	return mtl.Sleep
}

// waitFDIsStuck reports a descriptor that stays readable, as that of net in libfabric 1.17
// does once it has a connection: a rank that slept on it would wake at once, for ever. During
// a transfer the descriptor is trusted, as the provider then moves data without completions.
func (e *endpoint) waitFDIsStuck() bool {
	fd, _ := e.dev.WaitFD()
	if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); n <= 0 {
		e.spuriousWakeups = 0
		return false
	}
	e.spuriousWakeups++
	return e.spuriousWakeups > maxSpuriousWakeups && !e.inTransfer()
}

func (e *endpoint) inTransfer() bool {
	for _, p := range e.ports {
		if p.conn.Open() && p.busyFrames+p.transfers.busy > 0 {
			return true
		}
	}
	return len(e.memory.exposures) > 0
}
