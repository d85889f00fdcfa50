package mesh

import (
	"cmp"
	"errors"
	"time"
)

// The errors of [Conn.Err] that say what became of the peer.
var (
	// ErrUnreachable means that its host stopped answering.
	ErrUnreachable = errors.New("its host is unreachable")
	// ErrDropped means that it gave this rank up, and may well be alive.
	ErrDropped = errors.New("it gave this rank up")

	errClosed = errors.New("it closed its link")
)

// A loss is learned from the control connection, and so can overtake frames that have reached
// this host but not yet this process. A connection is therefore drained before its loss is
// reported: the device is polled until it has had nothing from the peer for drainPolls polls
// and for drainTime. A peer that closes says how many frames it sent. If all of them are here
// there is no need to wait, and otherwise the wait is closeDrainTime.
const (
	drainPolls     = 64
	drainTime      = 20 * time.Millisecond
	closeDrainTime = time.Second
)

// loss says why a peer is lost, and how far the draining of its connection has come.
type loss struct {
	why        error
	dropped    bool
	bye        byte   // the goodbye to send to the peer, if it is not byeDropped
	peerClosed bool   // the peer closed its link in good order
	frames     uint32 // how many frames a peer that closed had sent

	seen       uint32 // Conn.received when a frame last arrived
	quietSince time.Time
	quietPolls int
}

// Err returns why the peer is lost, or nil.
func (c *Conn) Err() error { return c.loss.why }

// Dropped reports whether either rank gave the other up. The peer's device may
// then still be at work. It may be true a poll before [Conn.Err] is set.
func (c *Conn) Dropped() bool { return c.loss.dropped || c.control.dropped.Load() }

// Fail reports that the device cannot reach the peer. The frames that have arrived
// from it are still delivered.
func (c *Conn) Fail(why error) { c.beginLoss(loss{why: why}) }

// NoteExhausted says that the device has read the peer's stream to its end. No frame can
// follow, so a loss is reported without waiting for one.
func (c *Conn) NoteExhausted() { c.exhausted = true }

// Drop implements [mtl.Conn].
func (c *Conn) Drop(why error) {
	if c.state >= detaching {
		return
	}
	c.beginLoss(loss{why: why, dropped: true})
	c.loss.why, c.state = why, detaching
}

func (c *Conn) beginLoss(l loss) {
	if c.state >= draining {
		return
	}
	l.seen, l.quietSince = c.received, time.Now()
	c.loss, c.state = l, draining
	c.mesh.losing = append(c.mesh.losing, c)
	if !l.peerClosed {
		c.control.hangUp(controlMessage{kind: cmp.Or(l.bye, byeDropped)})
	}
	if c.mesh.sink != nil {
		c.mesh.sink.Wake()
	}
}

// drained reports whether no more frames are to be expected. It is called once in each poll.
func (c *Conn) drained() bool {
	l := &c.loss
	if c.port == nil {
		return true
	}
	if l.seen != c.received {
		l.seen, l.quietSince, l.quietPolls = c.received, time.Now(), 0
	}
	if l.quietPolls++; l.quietPolls < drainPolls {
		return false
	}
	if l.peerClosed {
		return c.received == l.frames || time.Since(l.quietSince) >= closeDrainTime
	}
	return c.exhausted || time.Since(l.quietSince) >= drainTime
}

// advanceLoss takes a loss one step further, and reports whether it is now complete.
func (c *Conn) advanceLoss() bool {
	if c.state == draining && !c.drained() {
		return false
	}
	c.state = detaching
	if c.port != nil && !c.port.Detach() {
		return false
	}
	c.release()
	return true
}

func (c *Conn) release() {
	if c.port != nil {
		c.port.Close()
	}
	c.control.cancel()
	c.state, c.port, c.frame, c.early = lost, nil, nil, nil
}
