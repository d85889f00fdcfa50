package mtltest

import (
	"cmp"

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
	outgoing  [][]byte
	released  int  // how many of outgoing are no longer held
	fullPolls int  // polls until Reserve works again
	refused   bool // Reserve has returned nil since the last Poll

	incoming   []event
	stallPolls int // polls until incoming moves again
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
	if c.link.step() && !c.innerLost {
		c.remote.Revoke(k)
	}
}

func (c faultyRemote) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	if c.fails() {
		return errInjected
	}
	if c.link.oneIn(8) {
		overwrite(dst[:c.link.rand.IntN(len(dst)+1)])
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
