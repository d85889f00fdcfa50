package mesh

import (
	"bytes"
	"fmt"

	"github.com/weft-hpc/weft/mtl"
)

// Conn is the [mtl.Conn] to one peer, over a [Port].
type Conn struct {
	mesh  *Mesh
	line  *line
	port  Port // nil until attached, and again once the loss is reported
	state state
	// cookies.theirs goes on the frames that leave, cookies.ours on those that come.
	cookies cookies

	frame  []byte // lent by the port and not yet sent
	filled int    // bytes of frame in use
	listed bool   // in mesh.bursts: a packet has left since the last Flush
	sent   uint32

	received uint32
	early    map[uint32][]byte // bodies of the frames that overtook another

	account account
	loss    loss
}

type state uint8

const (
	opening   state = iota
	open            // frames go both ways
	settling        // the peer is lost, but its last frames are still delivered
	detaching       // waiting for the port to let go
	lost            // and reported
)

// Peer returns the rank at the other end.
func (w *Conn) Peer() mtl.Peer { return w.line.peer }

// Port returns the way's port, or nil before its Attach and after its Close.
func (w *Conn) Port() Port { return w.port }

// Open reports whether the peer is ready for frames and not known to be lost.
func (w *Conn) Open() bool { return w.state == open }

// Limits implements [mtl.Conn].
func (w *Conn) Limits() mtl.Limits { return w.mesh.limits }

// Reserve implements [mtl.Conn].
func (w *Conn) Reserve(n int) []byte {
	if w.frame != nil && w.filled+lengthSize+n > len(w.frame) {
		w.flush()
	}
	if w.state != open {
		return nil
	}
	if w.frame == nil {
		if w.frame = w.port.Frame(); w.frame == nil {
			return nil
		}
		w.filled = HeaderSize
	}
	wire.PutUint32(w.frame[w.filled:], uint32(n))
	start := w.filled + lengthSize
	w.filled = start + n
	return w.frame[start:w.filled:w.filled]
}

// Commit implements [mtl.Conn]. The first packet of a burst leaves at once, so
// that a lone message waits for nothing; only those that follow it are held.
func (w *Conn) Commit(more bool) {
	if more {
		if w.listed {
			return
		}
		w.listed = true
		w.mesh.bursts = append(w.mesh.bursts, w)
	}
	w.flush()
}

func (w *Conn) flush() {
	if w.frame == nil || w.state != open {
		return
	}
	frame := w.frame[:w.filled]
	header{w.cookies.theirs, w.mesh.self, w.sent}.put(frame)
	w.frame = nil
	w.sent++
	w.port.Send(frame)
}

// PutHeader writes [HeaderSize] bytes by which the peer's [Mesh.Sender] knows a message
// that travels beside the frames, outside their order. No audit notices its loss.
func (w *Conn) PutHeader(message []byte) {
	header{cookie: w.cookies.theirs, sender: w.mesh.self}.put(message)
}

// receive delivers a frame's packets if it is the next, and keeps a copy if not.
func (w *Conn) receive(sequence uint32, body []byte) {
	if sequence != w.received {
		w.keep(sequence, body)
		return
	}
	for due := true; due && w.state < detaching; body, due = w.takeEarly() {
		w.received++
		w.deliver(body)
	}
	w.line.received.Store(w.received)
}

func (w *Conn) takeEarly() (body []byte, due bool) {
	if len(w.early) > 0 {
		body, due = w.early[w.received]
		delete(w.early, w.received)
	}
	return body, due
}

func (w *Conn) keep(sequence uint32, body []byte) {
	if _, twice := w.early[sequence]; twice || sequence-w.received >= ReorderWindow {
		w.Drop(fmt.Errorf("bad frame: number %d came when %d was due", sequence, w.received))
		return
	}
	if w.early == nil {
		w.early = make(map[uint32][]byte)
	}
	w.early[sequence] = bytes.Clone(body)
}

func (w *Conn) deliver(body []byte) {
	for w.state < detaching {
		packet, rest, err := cutPacket(body, w.mesh.limits.Packet)
		if err != nil {
			w.Drop(err)
			return
		}
		w.mesh.sink.Packet(w.line.peer, packet)
		if body = rest; len(body) == 0 {
			return
		}
	}
}
