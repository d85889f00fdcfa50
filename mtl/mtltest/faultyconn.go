package mtltest

import (
	"cmp"
	"encoding/binary"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// maxOutgoing is how many packets a faulty link takes before it is full.
const maxOutgoing = 8

type faultyConn struct {
	link      *faultyLink
	peer      mtl.Peer
	inner     mtl.Conn
	limits    mtl.Limits
	innerLost bool  // the inner link has lost the peer, though the caller may not know yet
	dropped   error // the reason given to Drop

	reserved  []byte
	outgoing  []outgoingPacket
	released  int  // how many of outgoing are no longer held
	fullPolls int  // polls until Reserve works again
	refused   bool // Reserve has returned nil since the last Poll

	incoming   []event
	stallPolls int // polls until incoming moves again
}

// An outgoingPacket waits for the inner link, which gets it by the call that the caller used.
type outgoingPacket struct {
	data     []byte
	injected bool
}

func (p outgoingPacket) sendOn(c mtl.Conn) bool {
	if p.injected {
		return c.(matching.Injector).Inject(binary.LittleEndian.Uint64(p.data), binary.LittleEndian.Uint64(p.data[8:]), p.data[16:], false)
	}
	room := c.Reserve(len(p.data))
	if room == nil {
		return false
	}
	copy(room, p.data)
	c.Commit(false)
	return true
}

func (c *faultyConn) Limits() mtl.Limits { return c.limits }

func (c *faultyConn) alive() bool { return !c.innerLost && c.dropped == nil && !c.link.dying }

func (c *faultyConn) hasRoom() bool {
	return c.alive() && c.fullPolls == 0 && len(c.outgoing) < maxOutgoing
}

func (c *faultyConn) Reserve(n int) []byte {
	if c.hasRoom() && c.link.oneIn(8) {
		c.fullPolls = 1 + c.link.rand.IntN(4)
		c.link.sink.Wake()
	}
	if !c.hasRoom() {
		c.refused = true
		return nil
	}
	c.reserved = make([]byte, n)
	overwrite(c.reserved)
	return c.reserved
}

func (c *faultyConn) Commit(more bool) { c.enqueue(outgoingPacket{data: c.reserved}, more) }

func (c *faultyConn) enqueue(p outgoingPacket, more bool) {
	c.outgoing = append(c.outgoing, p)
	if !more || len(c.outgoing) == maxOutgoing {
		c.release()
	}
}

func (c *faultyConn) release() {
	c.released = len(c.outgoing)
	if c.send() > 0 && c.refused {
		c.link.sink.Wake()
	}
}

// send hands released packets to the inner link while it has room.
func (c *faultyConn) send() (sent int) {
	for ; c.released > 0 && c.alive() && c.outgoing[0].sendOn(c.inner); sent++ {
		c.outgoing = c.outgoing[1:]
		c.released--
		c.link.step()
	}
	return sent
}

// pollSends does the sending side's work in a Poll.
func (c *faultyConn) pollSends() (moved int) {
	if c.fullPolls > 0 {
		c.fullPolls--
		moved++
	}
	moved += c.send()
	if c.refused && c.hasRoom() {
		c.refused = false
		moved++
	}
	return moved
}

func (c *faultyConn) Drop(why error) {
	if c.alive() {
		c.inner.Drop(why)
	}
	c.dropped = cmp.Or(c.dropped, why)
}

func (c *faultyConn) delay(e event) {
	c.incoming = append(c.incoming, e)
	c.link.delayed++
}

// pollUpcalls makes the delayed upcalls whose time has come.
func (c *faultyConn) pollUpcalls() (moved int) {
	if c.stallPolls > 0 && len(c.incoming) > 0 {
		c.stallPolls--
		return 1
	}
	for c.stallPolls == 0 && len(c.incoming) > 0 {
		e := c.incoming[0]
		c.incoming = c.incoming[1:]
		c.link.delayed--
		c.upcall(e)
		if moved++; c.link.oneIn(4) {
			c.stallPolls = 1 + c.link.rand.IntN(6)
		}
	}
	return moved
}

func (c *faultyConn) upcall(e event) {
	switch sink := c.link.sink; {
	case e.lost:
		sink.Lost(c.peer, cmp.Or(c.dropped, e.err))
	case e.done != 0:
		sink.Done(e.done, e.err)
	case c.dropped == nil:
		sink.Packet(c.peer, e.packet)
		overwrite(e.packet)
	}
}

func overwrite(b []byte) {
	for i := range b {
		b[i] = 0xdb
	}
}
