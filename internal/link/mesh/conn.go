package mesh

import (
	"bytes"
	"fmt"

	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// Conn is the [mtl.Conn] to one peer, over a [Port].
type Conn struct {
	mesh    *Mesh
	control *controlConn
	port    Port // nil until attached, and again once the loss is reported
	state   state
	// cookies.theirs goes on the frames that leave, cookies.ours on those that come.
	cookies cookies

	frame    []byte // lent by the port and not yet sent
	filled   int    // bytes of frame in use
	batching bool   // in mesh.batching: a burst is under way
	burst    burstPredictor
	sent     uint32

	received uint32
	early    map[uint32][]byte // bodies of the frames that overtook another

	delivery  delivery
	loss      loss
	exhausted bool // See [Conn.NoteExhausted].
}

type state uint8

const (
	opening   state = iota
	open            // frames go both ways
	draining        // the peer is lost, but its last frames are still delivered
	detaching       // the port may still touch memory
	lost            // the loss has been reported
)

// Peer returns the rank at the other end.
func (c *Conn) Peer() mtl.Peer { return c.control.peer }

// Port returns the connection's port, or nil before its Attach and after its Close.
func (c *Conn) Port() Port { return c.port }

// Open reports whether the peer is ready for frames and not known to be lost.
func (c *Conn) Open() bool { return c.state == open }

// Delivering reports whether what comes from the peer may still be handed to the sink.
func (c *Conn) Delivering() bool { return c.state < detaching }

// Limits implements [mtl.Conn].
func (c *Conn) Limits() mtl.Limits { return c.mesh.limits }

// Reserve implements [mtl.Conn].
func (c *Conn) Reserve(n int) []byte {
	if c.frame != nil && c.filled+lengthSize+n > len(c.frame) {
		c.Flush()
	}
	if c.state != open {
		return nil
	}
	if c.frame == nil {
		if c.frame = c.port.Frame(); c.frame == nil {
			return nil
		}
		c.filled = HeaderSize
	}
	wire.PutUint32(c.frame[c.filled:], uint32(n))
	start := c.filled + lengthSize
	c.filled = start + n
	return c.frame[start:c.filled:c.filled]
}

// Commit implements [mtl.Conn]. The first packet of a burst leaves at once, so that a lone
// message waits for nothing, unless a [burstPredictor] expects more. Those that follow it are held.
func (c *Conn) Commit(more bool) {
	switch {
	case !more:
		c.Flush()
	case c.batching:
		c.burst.followed = true
	default:
		c.beginBurst()
	}
}

func (c *Conn) beginBurst() {
	c.batching, c.mesh.batching = true, append(c.mesh.batching, c)
	predicted := c.mesh.predictsBursts && c.filled <= maxHeldFrame
	if !predicted || !c.burst.holds() {
		c.Flush()
	}
	if predicted {
		c.burst.begin(cpu.Now())
	}
}

// Flush sends the packets that this connection holds, and so gives its port's frame back.
func (c *Conn) Flush() {
	if c.frame == nil || c.state != open {
		return
	}
	frame := c.frame[:c.filled]
	header{c.cookies.theirs, c.mesh.self, c.sent}.put(frame)
	c.frame = nil
	c.sent++
	c.port.Send(frame)
}

// Receive is [Mesh.Receive] for a port that keeps the order of frames, and on which only
// the peer can send. Any frame but the peer's next drops it.
func (c *Conn) Receive(frame []byte) {
	if !c.isNext(frame) {
		c.Drop(fmt.Errorf("bad frame: its header is not that of number %d", c.received))
		return
	}
	c.mesh.checker.frameArrived = true
	c.receive(c.received, frame[HeaderSize:])
}

func (c *Conn) isNext(frame []byte) bool {
	h, _ := parseHeader(frame)
	return h == header{c.cookies.ours, c.Peer(), c.received}
}

// ExtractFrom takes the place of [Conn.Receive] if a frame holds just one packet, which starts with
// these two words and whose rest fits in body. It copies that rest and returns its length, with no
// upcall. For any other frame it does nothing, and returns -1.
func (c *Conn) ExtractFrom(frame []byte, first, second uint64, body []byte) int {
	const wordsSize = 16
	n := len(frame) - Overhead - wordsSize
	if uint(n) > uint(len(body)) || !c.isNext(frame) || int(wire.Uint32(frame[HeaderSize:])) != wordsSize+n ||
		wire.Uint64(frame[Overhead:]) != first || wire.Uint64(frame[Overhead+8:]) != second {
		return -1
	}
	copy(body, frame[Overhead+wordsSize:])
	c.received++
	c.control.received.Store(c.received)
	c.mesh.checker.frameArrived = true
	return n
}

// receive delivers a frame's packets if it is the next, and keeps a copy if not.
func (c *Conn) receive(sequence uint32, body []byte) {
	if sequence != c.received {
		c.keepEarly(sequence, body)
		return
	}
	for due := true; due && c.Delivering(); body, due = c.takeEarly() {
		c.received++
		c.deliver(body)
	}
	c.control.received.Store(c.received)
}

func (c *Conn) takeEarly() (body []byte, due bool) {
	if len(c.early) > 0 {
		body, due = c.early[c.received]
		delete(c.early, c.received)
	}
	return body, due
}

func (c *Conn) keepEarly(sequence uint32, body []byte) {
	if _, twice := c.early[sequence]; twice || sequence-c.received >= ReorderWindow {
		c.Drop(fmt.Errorf("bad frame: number %d came when %d was due", sequence, c.received))
		return
	}
	if c.early == nil {
		c.early = make(map[uint32][]byte)
	}
	c.early[sequence] = bytes.Clone(body)
}

func (c *Conn) deliver(body []byte) {
	for c.Delivering() {
		packet, rest, err := cutPacket(body, c.mesh.limits.Packet)
		if err != nil {
			c.Drop(err)
			return
		}
		c.mesh.sink.Packet(c.control.peer, packet)
		if body = rest; len(body) == 0 {
			return
		}
	}
}
