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
	e.enter()
	status, err := e.finish(ctx, c.post(receiving, matching.Stay|matching.Consume, buf, src, tag))
	e.leave()
	return status, err
}

// Irecv starts a receive.
func (c *Comm) Irecv(buf datatype.Buffer, src, tag int) Request {
	if c == nil {
		return Failed(errNilComm)
	}
	e := c.engine
	if at := e.tryEnter(); at != inside {
		e.enterFrom(at)
	}
	o := c.post(receiving, matching.Stay|matching.Consume, buf, src, tag)
	r := Request{o, o.gen}
	e.leave()
	return r
}

// post starts a receive or a probe.
func (c *Comm) post(r role, mode matching.Mode, buf datatype.Buffer, src, tag int) *op {
	if !c.plain(buf, src, unlessAny(tag)) || !c.engine.stocked() {
		if o := c.preparePost(buf, src, tag); o != nil {
			return o
		}
	}
	e := c.engine
	o := e.takeOp(c, r, Status{Source: src, Tag: tag})
	o.buf, o.stays = buf, mode&matching.Stay != 0
	m := matching.Match{Bits: c.bits | uint64(tag), Peer: matching.AnyPeer}
	if tag == AnyTag {
		m.Bits, m.Ignore = c.bits, MaxTag
	}
	if src != AnySource {
		o.peer = c.peer(src)
		m.Peer = mtl.Peer(o.peer.rank)
	}
	e.slots.assign(o, posted)
	o.ticket = e.transport.Post(m, mode, o.id)
	if len(o.engine.losses) > 0 {
		o.failIfLost()
	}
	return o
}

// preparePost returns the operation for a post that cannot or need not start, or else nil.
func (c *Comm) preparePost(buf datatype.Buffer, src, tag int) *op {
	if o := c.engine.turnAway(c.checkRecv(buf, src, tag), src); o != nil {
		return o
	}
	if src == AnySource {
		c.watchLater()
	} else {
		c.recall(src)
	}
	c.engine.stock()
	return nil
}

func (o *op) failIfLost() {
	if o.state == posted && o.stays {
		if err := o.comm.lostSender(o.status.Source); err != nil {
			o.engine.withdraw(o, err)
		}
	}
}
