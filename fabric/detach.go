//go:build cgo

package fabric

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/weft-hpc/weft/internal/link/mesh"
)

const (
	// transferGrace is how long a provider gets to end the transfers with a lost peer by itself.
	transferGrace = time.Second
	// minStagePolls is how often the provider is polled in each stage of a detachment, so
	// that the time for which this rank was stopped or busy does not count against it.
	minStagePolls = 64
)

// detachment is the wait for the transfers with a lost peer to end.
type detachment struct {
	stage     detachStage
	deadline  time.Time
	pollsLeft int
}

type detachStage uint8

const (
	attached detachStage = iota
	inGrace
	inLastWait
)

func (d *detachment) enter(stage detachStage, wait time.Duration) {
	*d = detachment{stage, time.Now().Add(wait), minStagePolls}
}

// expired is called once in each poll.
func (d *detachment) expired() bool {
	d.pollsLeft--
	return d.pollsLeft < 0 && time.Now().After(d.deadline)
}

// Detach implements [mesh.Port]. Once it reports true, the buffers of the transfers with
// the peer go back to the program, so the provider may not touch them later. But libfabric can
// neither cancel a transfer nor disconnect one peer. So Detach takes these steps, until they end:
//
//  1. It waits for transferGrace. That is enough if the peer is running or has exited.
//  2. It shuts down a TCP provider's connections with the peer, and waits for the job's timeout.
//  3. It closes the endpoint, which ends every operation, and so loses all other peers too.
func (p *port) Detach() bool {
	d := &p.detach
	if d.stage == attached {
		d.enter(inGrace, transferGrace)
		if p.unreachable() { // the provider may also be in the middle of answering a read
			p.shutDownConnections()
		}
	}
	switch {
	case p.transfers.busy == 0 || p.e.stopped:
		return true
	case !d.expired():
		return false
	case d.stage == inLastWait || p.e.broken != nil:
		p.e.stop(fmt.Errorf("it cannot cancel a transfer with rank %d, which is lost and does not answer, "+
			"so it was closed to protect the transfer's buffer", p.conn.Peer()))
		return true
	case !p.e.provider.overTCP() && p.peerHasLeft():
		return true // its device answers no more; the buffers stay pinned until Close
	}
	p.shutDownConnections()
	d.enter(inLastWait, p.e.mesh.Timeout())
	return false
}

func (p *port) unreachable() bool { return errors.Is(p.conn.Err(), mesh.ErrUnreachable) }

// peerHasLeft reports whether the peer was lost because it exited or closed its link.
func (p *port) peerHasLeft() bool { return !p.failed && !p.conn.Dropped() && !p.unreachable() }

// shutDownConnections ends a TCP provider's connections with the peer. One that the provider
// accepted does not show which rank of the peer's host made it. So those are ended only if
// that host is unreachable, or has no other rank in use.
func (p *port) shutDownConnections() {
	if !p.e.provider.overTCP() {
		return
	}
	ours, theirs := socketAddress(p.e.name), socketAddress(p.name)
	wholeHost := true
	for _, other := range p.e.ports {
		if other.conn.Err() == nil && socketAddress(other.name).Addr() == theirs.Addr() {
			wholeHost = p.unreachable()
		}
	}
	shutDownSockets(func(local, remote netip.AddrPort) bool {
		return remote == theirs || wholeHost && local == ours && remote.Addr() == theirs.Addr()
	})
}

// stop loses every peer and closes the endpoint, after which the provider touches no memory.
// The message buffers stay mapped, and the program's stay pinned, until Close.
func (e *endpoint) stop(why error) {
	if e.broken == nil {
		e.failAll(why)
	}
	e.stopped = true
	_ = e.dev.Close() // after a failure Close tries again, and reports it
}
