package pml

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Recv returns when a message is in buf, or the receive was withdrawn because ctx ended.
func (c *Comm) Recv(ctx context.Context, buf datatype.Buffer, src, tag int) (Status, error) {
	if !c.canStart(ctx) {
		return noStatus, c.refusal(ctx)
	}
	if c.MustRecord(ctx) {
		return c.recordRecv(ctx, buf, src, tag)
	}
	c.engine.driver.Enter()
	return c.recvAndLeave(ctx, buf, src, tag, tag)
}

// RecvAnyTag is Recv with AnyTag. It is quicker if the message has the likely tag.
func (c *Comm) RecvAnyTag(ctx context.Context, buf datatype.Buffer, src, likely int) (Status, error) {
	if !c.canStart(ctx) {
		return noStatus, c.refusal(ctx)
	}
	c.engine.driver.Enter()
	return c.recvAndLeave(ctx, buf, src, AnyTag, likely)
}

// recvAndLeave is a blocking receive that has the lock, and releases it. The likely tag is the
// tag itself, or a guess if that is AnyTag.
func (c *Comm) recvAndLeave(ctx context.Context, buf datatype.Buffer, src, tag, likely int) (Status, error) {
	if n := c.extract(buf, src, likely); n >= 0 {
		c.engine.driver.Leave()
		return Status{Source: src, Tag: likely, Bytes: n, Stored: n}, nil
	}
	return c.engine.finishAndLeave(ctx, c.post(matching.Receive, receiving, buf, src, tag))
}

// extract receives a short message that comes promptly, and returns its length or else -1. As a
// short send is injected, it needs no op. Bad arguments never pass its tests, so post gets them
// and refuses them.
func (c *Comm) extract(buf datatype.Buffer, src, tag int) (n int) {
	e, p := c.engine, c.peers.Get(src)
	if p == nil || !outgoing.accepts(tag) || e.closing {
		return -1
	}
	b, contiguous := buf.Bytes()
	looks := e.driver.DirectLooks()
	if !contiguous || looks == 0 {
		return -1
	}
	if n = p.route.Extract(kindEager, c.bits|uint64(tag), b, looks); n >= 0 {
		p.noteWholeReceived(n)
		e.received.add(n)
	}
	return n
}

// Irecv starts a receive.
func (c *Comm) Irecv(buf datatype.Buffer, src, tag int) Request {
	if c == nil {
		return Failed(errNilComm)
	}
	if c.Profiled() {
		return c.recordIrecv(buf, src, tag)
	}
	c.engine.driver.Enter()
	r := c.post(matching.Receive, receiving, buf, src, tag).request()
	c.engine.driver.Leave()
	return r
}

// post is the one entry for receives and probes. It hands one to the transport, which may
// match it at once.
func (c *Comm) post(mode matching.Mode, r role, buf datatype.Buffer, src, tag int) *op {
	e, p := c.engine, c.peers.Get(src)
	// The slow way is for the first use of a source, bad arguments, Close, or want of a spare op.
	if p == nil && (src != AnySource || !c.hasWildcards) || !incoming.accepts(tag) || buf.Err() != nil || e.closing || !e.hasSpares() {
		return c.resolveAndPost(mode, r, buf, src, tag)
	}
	o := e.spareOps.take()
	o.role, o.mode, o.comm, o.peer, o.buf = r, mode, c, p, buf
	o.status = Status{Source: src, Tag: tag}
	e.slots.assign(o, posted)
	m := matching.Match{Bits: c.bits | uint64(tag), Peer: matching.AnyPeer}
	if tag == AnyTag {
		m.Bits, m.Ignore = c.bits, MaxTag
	}
	if p != nil {
		m.Peer = mtl.Peer(p.rank)
	}
	o.ticket = e.transport.Post(m, mode, o.id)
	if o.engine.anyGone {
		o.failIfSenderLost()
	}
	return o
}

// resolveAndPost does the rare things that a post may need first, or refuses it. They are
// kept out of post, because calls there would make the compiler save its arguments to the stack
// on the fast path too. It leaves none of the reasons for which post called it.
func (c *Comm) resolveAndPost(mode matching.Mode, r role, buf datatype.Buffer, src, tag int) *op {
	e := c.engine
	if _, err := c.resolve(incoming, buf, src, tag); err != nil || src == ProcNull {
		return e.notStarted(err)
	}
	if src == AnySource {
		c.hasWildcards = true
		e.requestWatch()
	}
	e.addSpares()
	return c.post(mode, r, buf, src, tag)
}
