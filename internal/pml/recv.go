package pml

import (
	"context"
	"errors"
	"fmt"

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

// Sendrecv sends and receives at once. If either half's arguments are bad,
// neither starts.
func (c *Comm) Sendrecv(ctx context.Context, out datatype.Buffer, dst, sendTag int, in datatype.Buffer, src, recvTag int) (status Status, err error) {
	if err := c.mayBlock(ctx); err != nil {
		return noStatus, err
	}
	if !c.valid(in, src, unlessAny(recvTag)) {
		if err := c.checkRecv(in, src, recvTag); err != nil {
			return noStatus, err
		}
	}
	e := c.engine
	e.enter()
	if c.sendAtOnce(out, dst, sendTag, false) {
		status, err = e.finish(ctx, c.post(receiving, matching.Stay|matching.Consume, in, src, recvTag))
	} else {
		status, err = c.swap(ctx, out, dst, sendTag, in, src, recvTag)
	}
	e.leave()
	return status, err
}

func (c *Comm) swap(ctx context.Context, out datatype.Buffer, dst, sendTag int, in datatype.Buffer, src, recvTag int) (Status, error) {
	e, how := c.engine, blocking
	if dst == src {
		how = exchanging
	}
	send := c.startSend(out, dst, sendTag, Standard, how)
	if send != nil && send.state == complete && send.err != nil {
		return e.collect(send)
	}
	recv := c.post(receiving, matching.Stay|matching.Consume, in, src, recvTag)
	if send == nil {
		return e.finish(ctx, recv)
	}
	return e.finishBoth(ctx, send, recv)
}

// SendrecvReplace is Sendrecv from a copy of buf into buf.
func (c *Comm) SendrecvReplace(ctx context.Context, buf datatype.Buffer, dst, sendTag, src, recvTag int) (Status, error) {
	if c == nil || buf.Err() != nil || dst == ProcNull || src == ProcNull {
		return c.Sendrecv(ctx, buf, dst, sendTag, buf, src, recvTag) // buf is used one way at most
	}
	e := c.engine
	e.lock()
	out := e.bytes.Get(buf.Size())
	e.mu.Unlock()
	buf.PackAt(out, 0)
	status, err := c.Sendrecv(ctx, datatype.Slice(out), dst, sendTag, buf, src, recvTag)
	e.lock()
	e.bytes.Put(out)
	e.mu.Unlock()
	return status, err
}

// finishBoth withdraws the two halves together, so that the receive consumes
// nothing more while the send's withdrawal awaits its answer.
func (e *Engine) finishBoth(ctx context.Context, send, recv *op) (Status, error) {
	if err := e.await(ctx, send); err != nil {
		e.withdraw(recv, err)
	}
	_, sendErr := e.finish(ctx, send)
	status, err := e.finish(ctx, recv)
	switch {
	case err == nil:
		err = sendErr
	case sendErr != nil && !errors.Is(err, sendErr):
		err = errors.Join(sendErr, err)
	}
	return status, err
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

// Matched implements [matching.Handler].
func (u *upcalls) Matched(id mtl.ID, from mtl.Peer, env matching.Envelope, payload []byte) {
	o := u.slots.all[uint32(id)].op
	o.status.Tag, o.status.Bytes = tagOf(env.Bits), int(env.Len)
	if p := o.peer; p != nil && o.role == receiving && env.Kind == kindEager && env.Len == int64(len(payload)) {
		p.envelopesIn++
		o.receiveWhole(payload)
	} else {
		o.matched(from, env, payload)
	}
}

func (o *op) matched(from mtl.Peer, env matching.Envelope, payload []byte) {
	o.status.Stored = o.status.Bytes
	if o.peer == nil && !o.bind(int(from)) {
		return
	}
	switch p := o.peer; {
	case o.role == peeking && env.Len >= 0:
		o.engine.complete(o, nil)
	case !wellFormed(env, len(payload), p.window):
		p.reject(o, badEnvelope(env, len(payload)))
	case o.role == receiving:
		p.envelopesIn++
		p.receive(o, env, payload)
	default:
		p.envelopesIn++
		o.engine.claim(o, env, payload)
	}
}

// bind gives a wildcard the sender that it matched, or fails it.
func (o *op) bind(from int) (member bool) {
	o.peer = o.engine.peer(from)
	if o.status.Source, member = o.comm.rankOf(from); !member {
		o.peer.reject(o, errors.New("it sent on a communicator that it is not in"))
	}
	return member
}

func badEnvelope(env matching.Envelope, payload int) error {
	return fmt.Errorf("it sent a bad envelope: %+v with %d bytes", env, payload)
}

func (e *Engine) onMissed(id mtl.ID) {
	o := e.slots.find(id)
	if o.err == nil {
		o.err = errNothing
	}
	e.complete(o, o.err)
}

// reject fails a receive whose peer broke the protocol, before any of its memory was lent.
func (p *peer) reject(o *op, why error) {
	p.route.Drop(why)
	o.status.Bytes, o.status.Stored = 0, 0
	p.engine.complete(o, p.engine.cfg.PeerError(p.rank, why))
}

// receive starts to move a matched message into o's buffer.
func (p *peer) receive(o *op, env matching.Envelope, payload []byte) {
	o.status.Stored = min(o.status.Bytes, o.buf.Size())
	switch {
	case env.Kind >= kindReady:
		p.acceptReady(o, env, payload)
	case len(payload) < o.status.Bytes:
		o.buf.UnpackAt(payload, 0)
		p.assemble(o, env.Send, len(payload))
	case env.Kind == kindSync:
		o.receiveWhole(payload)
		p.tell(control{kind: finish, send: env.Send})
	default:
		o.receiveWhole(payload)
	}
}

// receiveWhole takes a message that came with its envelope.
func (o *op) receiveWhole(message []byte) {
	if b, contiguous := o.buf.Bytes(); contiguous {
		o.status.Stored = copy(b, message) // saves short messages a call
	} else {
		o.status.Stored = o.buf.UnpackAt(message, 0)
	}
	o.peer.repay(o.status.Bytes)
	o.engine.endRecv(o)
}

// endRecv completes a receive that has all it can hold.
func (e *Engine) endRecv(o *op) {
	if e.received.add(o.status.Bytes); o.status.Stored < o.status.Bytes {
		e.complete(o, truncated(o.status))
	} else {
		e.complete(o, nil)
	}
}
