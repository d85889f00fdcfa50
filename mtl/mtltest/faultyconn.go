package mtltest

import (
	"cmp"

	"github.com/weft-hpc/weft/mtl"
)

// maxOutgoing is how many packets a faulty link takes before it is full.
const maxOutgoing = 8

type faultyConn struct {
	link    *faultyLink
	peer    mtl.Peer
	inner   mtl.Conn
	limits  mtl.Limits
	gone    bool  // the inner link has lost the peer, though the caller may not know yet
	dropped error // the reason given to Drop

	reserved []byte
	outgoing [][]byte
	released int  // how many of outgoing are no longer held
	jammed   int  // polls until Reserve works again
	refused  bool // Reserve has returned nil since the last Poll

	incoming []event
	stalled  int // polls until incoming moves again
}

func (c *faultyConn) Limits() mtl.Limits { return c.limits }

func (c *faultyConn) alive() bool { return !c.gone && c.dropped == nil && !c.link.dying }

func (c *faultyConn) hasRoom() bool {
	return c.alive() && c.jammed == 0 && len(c.outgoing) < maxOutgoing
}

func (c *faultyConn) Reserve(n int) []byte {
	if c.hasRoom() && c.link.oneIn(8) {
		c.jammed = 1 + c.link.rand.IntN(4)
		c.link.sink.Wake()
	}
	if !c.hasRoom() {
		c.refused = true
		return nil
	}
	c.reserved = make([]byte, n)
	spoil(c.reserved)
	return c.reserved
}

func (c *faultyConn) Commit(more bool) {
	c.outgoing = append(c.outgoing, c.reserved)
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
	for ; c.released > 0 && c.alive(); sent++ {
		packet := c.outgoing[0]
		room := c.inner.Reserve(len(packet))
		if room == nil {
			break
		}
		copy(room, packet)
		c.inner.Commit(false)
		c.outgoing = c.outgoing[1:]
		c.released--
		c.link.step()
	}
	return sent
}

// pass is the sending side's share of a Poll.
func (c *faultyConn) pass() (moved int) {
	if c.jammed > 0 {
		c.jammed--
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
	c.link.late++
}

// deliver is the receiving side's share of a Poll.
func (c *faultyConn) deliver() (moved int) {
	if c.stalled > 0 && len(c.incoming) > 0 {
		c.stalled--
		return 1
	}
	for c.stalled == 0 && len(c.incoming) > 0 {
		e := c.incoming[0]
		c.incoming = c.incoming[1:]
		c.link.late--
		c.upcall(e)
		if moved++; c.link.oneIn(4) {
			c.stalled = 1 + c.link.rand.IntN(6)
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
		spoil(e.packet)
	}
}

func spoil(b []byte) {
	for i := range b {
		b[i] = 0xdb
	}
}

type faultyRemote struct {
	*faultyConn
	remote mtl.Remote
}

func (c faultyRemote) fails() bool { return !c.link.step() || !c.alive() || c.link.oneIn(8) }

func (c faultyRemote) Expose(b []byte) (mtl.Key, error) {
	if c.fails() {
		return mtl.Key{}, errInjected
	}
	return c.remote.Expose(b)
}

func (c faultyRemote) Revoke(k mtl.Key) {
	if c.link.step() && !c.gone {
		c.remote.Revoke(k)
	}
}

func (c faultyRemote) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	if c.fails() {
		return errInjected
	}
	if c.link.oneIn(8) {
		spoil(dst[:c.link.rand.IntN(len(dst)+1)])
		c.delay(event{done: id, err: errInjected})
		c.link.sink.Wake()
		return nil
	}
	err := c.remote.Read(dst, k, id)
	if err == nil {
		c.link.reading[id] = c.faultyConn
	}
	return err
}
