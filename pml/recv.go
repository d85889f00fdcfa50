package pml

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Recv returns when a message is in buf, or the receive was withdrawn because ctx ended.
func (c *Comm) Recv(ctx context.Context, buf datatype.Buffer, src, tag int) (Status, error) {
	if err := c.mayBlock(ctx); err != nil {
		return noStatus, err
	}
	e := c.engine
	e.driver.Enter()
	status, err := e.finish(ctx, c.post(matching.Receive, receiving, buf, src, tag))
	e.driver.Leave()
	return status, err
}

// Irecv starts a receive.
func (c *Comm) Irecv(buf datatype.Buffer, src, tag int) Request {
	if c == nil {
		return Failed(errNilComm)
	}
	c.engine.driver.Enter()
	r := c.post(matching.Receive, receiving, buf, src, tag).request()
	c.engine.driver.Leave()
	return r
}

// post is the one entry for receives and probes. It hands one to the transport, which may
// match it at once.
func (c *Comm) post(mode matching.Mode, r role, buf datatype.Buffer, src, tag int) *op {
	e := c.engine
	p, err := c.resolve(incoming, buf, src, tag)
	m := matching.Match{Bits: c.bits | uint64(tag), Peer: matching.AnyPeer}
	switch {
	case p != nil:
		m.Peer = mtl.Peer(p.rank)
	case err != nil || src == ProcNull:
		return e.notStarted(err)
	case c.size > 1:
		e.watchLater()
	}
	if tag == AnyTag {
		m.Bits, m.Ignore = c.bits, MaxTag
	}
	o := e.newOp()
	o.role, o.stays, o.comm, o.peer, o.buf = r, mode&matching.Stay != 0, c, p, buf
	o.status = Status{Source: src, Tag: tag}
	e.slots.assign(o, posted)
	o.ticket = e.transport.Post(m, mode, o.id)
	if len(e.losses) > 0 {
		o.failIfSenderLost()
	}
	return o
}
