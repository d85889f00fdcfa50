package pml

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/matching"
)

// SendMode says when a send is complete.
type SendMode uint8

// The modes are those of MPI. Its ready mode is Standard.
const (
	Standard    SendMode = iota // when the buffer is free
	Synchronous                 // and a receive has matched
	Buffered                    // at once, by a copy
)

// manner is what the caller of a send does next.
type manner uint8

const (
	blocking    manner = iota
	exchanging         // it waits for this and for a message from the same peer
	nonblocking        // maybe more sends, with which this one may share a frame
)

// Send returns when the message is sent, or withdrawn because ctx ended.
func (c *Comm) Send(ctx context.Context, buf datatype.Buffer, dst, tag int, mode SendMode) error {
	err := c.mayBlock(ctx)
	if err != nil {
		return err
	}
	e := c.engine
	if at := e.tryEnter(); at != inside {
		e.enterFrom(at)
	}
	if mode != Standard || !c.sendAtOnce(buf, dst, tag, false) {
		if o := c.startSend(buf, dst, tag, mode, blocking); o != nil {
			_, err = e.finish(ctx, o)
		}
	}
	e.leave()
	return err
}

// Isend starts a send.
func (c *Comm) Isend(buf datatype.Buffer, dst, tag int, mode SendMode) Request {
	if c == nil {
		return Failed(errNilComm)
	}
	e := c.engine
	if at := e.tryEnter(); at != inside {
		e.enterFrom(at)
	}
	var o *op
	if mode == Standard && e.spareOp != nil && c.sendAtOnce(buf, dst, tag, true) {
		o = e.takeOp(c, sending, c.sendStatus(buf, tag))
	} else if o = c.startSend(buf, dst, tag, mode, nonblocking); o == nil {
		o = e.settled(c.sendStatus(buf, tag), nil)
	}
	r := Request{o, o.gen}
	e.leave()
	return r
}

func (c *Comm) sendStatus(buf datatype.Buffer, tag int) Status {
	return Status{Source: c.rank, Tag: tag, Bytes: buf.Size(), Stored: buf.Size()}
}

// startSend returns nil if the send is complete and all went well.
func (c *Comm) startSend(buf datatype.Buffer, dst, tag int, mode SendMode, how manner) *op {
	if o := c.engine.turnAway(c.checkSend(buf, dst, tag), dst); o != nil {
		return o
	}
	p := c.recall(dst)
	if mode == Buffered {
		return c.startBuffered(buf, dst, tag)
	}
	if mode == Standard && c.sendAtOnce(buf, dst, tag, how == nonblocking) {
		return nil
	}
	o := c.newSend(p, buf, tag)
	if o.state == queued {
		o.synchronous, o.manner = mode == Synchronous, how
		p.push()
	}
	return o
}

// sendAtOnce sends a message that needs no record: one eager packet to a recent peer,
// with nothing ahead of it.
func (c *Comm) sendAtOnce(buf datatype.Buffer, dst, tag int, more bool) bool {
	if !c.plain(buf, dst, tag) {
		return false
	}
	p, bits, size := c.peer(dst), c.bits|uint64(tag), buf.Size()
	if size > p.whole || !p.affords(size) || p.backlogged() || p.lost != nil {
		return false
	}
	b, contiguous := buf.Bytes()
	if !contiguous {
		return p.sendEager(matching.Envelope{Bits: bits, Len: int64(size), Kind: kindEager}, buf, more)
	}
	if !p.route.Inject(bits, kindEager, b, more) {
		return false
	}
	p.pay(size, byEager, more)
	return true
}

// newSend puts a send at the end of the peer's queue, or returns it failed.
func (c *Comm) newSend(p *peer, buf datatype.Buffer, tag int) *op {
	e := c.engine
	if buf.Size() <= p.eager && !p.affords(buf.Size()) {
		e.poll() // a rank that only sends would never see its credit come back
	}
	switch {
	case p.lost != nil:
		return e.settled(noStatus, p.lost)
	case int64(p.pending) >= e.cfg.Settings.MaxPending:
		return e.settled(noStatus, tooManyPending(p))
	}
	o := e.newOp(c, sending, c.sendStatus(buf, tag))
	o.peer, o.buf = p, buf
	e.extend(o)
	e.slots.assign(o, queued)
	p.pending++
	p.sends.Push(&o.node, o)
	return o
}

// advance sends the next packet of the first send in the queue. The protocol is
// chosen only now, so that credit which came meanwhile counts.
func (p *peer) advance(o *op) bool {
	if o.state == fragmenting {
		return p.sendFragment(o)
	}
	size := o.buf.Size()
	env := matching.Envelope{Bits: o.comm.bits | uint64(o.status.Tag), Len: int64(size), Send: o.id, Kind: kindEager}
	switch {
	case size > p.eager || !p.affords(size) || o.synchronous && size > p.packet:
		return p.sendReady(o, env)
	case o.synchronous:
		env.Kind = kindSync
	case size <= p.packet:
		env.Send = 0
	}
	// Small sends that queued up may share a frame, as the last of them flushes it.
	if !p.sendEager(env, o.buf, env.Send == 0 && o.node.Next() != nil) {
		return false
	}
	switch {
	case o.synchronous:
		p.offer(o, env.Kind)
	case size > p.packet:
		o.state, o.moved, o.total = fragmenting, p.packet, size
	default:
		p.endSend(o, nil)
	}
	return true
}

// sendEager sends an envelope with as much of the message as a packet holds, and
// pays for all of it.
func (p *peer) sendEager(env matching.Envelope, buf datatype.Buffer, more bool) bool {
	size := buf.Size()
	room, ok := p.route.ReserveEnvelope(env, min(size, p.packet))
	if !ok {
		return false
	}
	buf.PackAt(room, 0)
	p.route.Commit(more)
	if size > p.packet {
		p.pay(size, byFragments, more)
	} else {
		p.pay(size, byEager, more)
	}
	return true
}

// pay accounts for an eager message whose envelope has left.
func (p *peer) pay(size, protocol int, held bool) {
	if held {
		p.engine.held = true
	}
	p.credit -= p.cost(size)
	p.envelopesOut++
	p.sent[protocol].add(size)
}

// sendPiece sends the next part of a long message after a control header.
func (p *peer) sendPiece(o *op, header control) bool {
	n := min(o.total-o.moved, p.packet)
	packet := p.route.ReserveControl(controlSize + n)
	if packet == nil {
		return false
	}
	header.offset = int64(o.moved)
	header.encode(packet)
	o.buf.PackAt(packet[controlSize:], o.moved)
	p.route.Commit(false)
	p.engine.pieces++
	if o.moved += n; o.moved == o.total {
		p.endSend(o, nil)
	}
	return true
}

// endSend completes a send in any state, and gives back all that it holds.
func (p *peer) endSend(o *op, err error) {
	switch o.state {
	case queued, fragmenting:
		p.sends.Remove(&o.node)
	case streaming:
		p.streams.Remove(&o.node)
	}
	p.revoke(o)
	p.pending--
	p.engine.complete(o, err)
	if o.buffered {
		p.engine.endBuffered(o)
	}
}
