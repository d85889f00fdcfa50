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

// News of a loss comes by the lifeline, and can overtake frames that have reached
// this host but not yet this process. So a way settles before it is reported: the
// device is polled until it has had nothing from the peer for settlePolls polls and
// settleTime. A peer that closes says how many frames it sent, which makes the wait
// needless if they are all here, and worth farewellTime if they are not.
const (
	settlePolls  = 64
	settleTime   = 20 * time.Millisecond
	farewellTime = time.Second
)

type loss struct {
	why      error
	dropped  bool
	bye      byte   // what the peer is told, if not byeDropped
	farewell bool   // the peer closed, after sending...
	frames   uint32 // ...this many

	seen       uint32 // Conn.received when the quiet began
	quietSince time.Time
	quietPolls int
}

// Err returns why the peer is lost, or nil.
func (w *Conn) Err() error { return w.loss.why }

// Dropped reports whether either rank gave the other up. The peer's device may
// then still be at work. It may be true a poll before [Conn.Err] is set.
func (w *Conn) Dropped() bool { return w.loss.dropped || w.line.dropped.Load() }

// Fail reports that the device cannot reach the peer. The frames that have arrived
// from it are still delivered.
func (w *Conn) Fail(why error) { w.settle(loss{why: why}) }

// Drop implements [mtl.Conn].
func (w *Conn) Drop(why error) {
	if w.state >= detaching {
		return
	}
	w.settle(loss{why: why, dropped: true})
	w.loss.why, w.state = why, detaching
}

func (w *Conn) settle(l loss) {
	if w.state >= settling {
		return
	}
	l.seen, l.quietSince = w.received, time.Now()
	w.loss, w.state = l, settling
	w.mesh.losing = append(w.mesh.losing, w)
	if !l.farewell {
		w.line.hangUp(note{kind: cmp.Or(l.bye, byeDropped)})
	}
	if w.mesh.sink != nil {
		w.mesh.sink.Wake()
	}
}

// settled is called once in each poll.
func (w *Conn) settled() bool {
	l := &w.loss
	if w.port == nil {
		return true
	}
	if l.seen != w.received {
		l.seen, l.quietSince, l.quietPolls = w.received, time.Now(), 0
	}
	if l.quietPolls++; l.quietPolls < settlePolls {
		return false
	}
	if l.farewell {
		return w.received == l.frames || time.Since(l.quietSince) >= farewellTime
	}
	return time.Since(l.quietSince) >= settleTime
}

// letGo takes a loss one step further, and reports whether it is now complete.
func (w *Conn) letGo() bool {
	if w.state == settling && !w.settled() {
		return false
	}
	w.state = detaching
	if w.port != nil && !w.port.Detach() {
		return false
	}
	w.release()
	return true
}

func (w *Conn) release() {
	if w.port != nil {
		w.port.Close()
	}
	w.line.cancel()
	w.state, w.port, w.frame, w.early = lost, nil, nil, nil
}
