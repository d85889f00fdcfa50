package pml

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/matching"
)

// SendMode says when a send is complete.
type SendMode uint8

// The modes are those of MPI. Its ready mode is Standard here.
const (
	Standard    SendMode = iota // The send is complete when its buffer may be reused.
	Synchronous                 // A receive must have matched it too.
	Buffered                    // It is complete at once, because the message is copied.
)

// sendStyle is what the caller of a send does next, which bears on how the message should travel.
type sendStyle uint8

const (
	blocking    sendStyle = iota // The caller waits for this send.
	nonblocking                  // It may start more sends, with which this one can share a frame.
)

// Send returns when the message is sent, or was withdrawn because ctx ended.
func (c *Comm) Send(ctx context.Context, buf datatype.Buffer, dst, tag int, mode SendMode) error {
	if !c.canStart(ctx) {
		return c.refusal(ctx)
	}
	if c.MustRecord(ctx) {
		return c.recordSend(ctx, buf, dst, tag, mode)
	}
	c.engine.driver.Enter()
	if o := c.send(buf, dst, tag, mode, blocking); o != nil {
		_, err := c.engine.finishAndLeave(ctx, o)
		return err
	}
	c.engine.driver.Leave()
	return nil
}

// Isend starts a send.
func (c *Comm) Isend(buf datatype.Buffer, dst, tag int, mode SendMode) Request {
	if c == nil {
		return Failed(errNilComm)
	}
	if c.Profiled() {
		return c.recordIsend(buf, dst, tag, mode)
	}
	c.engine.driver.Enter()
	o := c.send(buf, dst, tag, mode, nonblocking)
	if o == nil {
		o = c.engine.newOp()
		o.status = c.sendStatus(buf, tag)
	}
	r := o.request()
	c.engine.driver.Leave()
	return r
}

func (c *Comm) sendStatus(buf datatype.Buffer, tag int) Status {
	return Status{Source: c.rank, Tag: tag, Bytes: buf.Size(), Stored: buf.Size()}
}

// send is the one entry for sends. It returns nil if the send is complete and has succeeded.
//
// A standard, contiguous message that the peer can take at once, in one packet, is injected
// into the link and needs no op. Bad arguments never pass those tests, as an invalid
// buffer is not contiguous, so sendByQueue gets them and has resolve say what is wrong.
func (c *Comm) send(buf datatype.Buffer, dst, tag int, mode SendMode, style sendStyle) *op {
	if p := c.peers.Get(dst); p != nil && mode == Standard && outgoing.accepts(tag) {
		b, contiguous := buf.Bytes()
		if contiguous && len(b) <= p.injectLimit && p.affords(len(b)) &&
			p.injector.Inject(p.headerWord, c.bits|uint64(tag), b, style == nonblocking) {
			p.noteEager(buf.Size(), byEager, style == nonblocking)
			return nil
		}
	}
	return c.sendByQueue(buf, dst, tag, mode, style)
}

func (c *Comm) sendByQueue(buf datatype.Buffer, dst, tag int, mode SendMode, style sendStyle) *op {
	p, err := c.resolve(outgoing, buf, dst, tag)
	switch {
	case p == nil:
		return c.engine.notStarted(err)
	case mode == Buffered:
		return c.enqueueCopy(p, buf, tag)
	}
	o := c.enqueue(p, buf, tag, mode, style)
	if p.departedFor != nil && o.state == queued {
		o.failIfStranded()
	}
	p.sendQueued()
	return o
}

// enqueue puts a send at the end of the peer's queue, or returns it failed.
func (c *Comm) enqueue(p *peer, buf datatype.Buffer, tag int, mode SendMode, style sendStyle) *op {
	e := c.engine
	if p.lacksCredit(buf.Size()) {
		e.driver.Poll() // Otherwise a rank that only sends would never see its credit come back.
	}
	switch {
	case p.lost != nil:
		return e.notStarted(p.lost)
	case p.parting():
		return e.notStarted(errParted)
	case c.peers == &noPeers: // The news has come since the arguments were resolved.
		return e.notStarted(c.revokedError())
	case int64(p.pendingSends) >= e.cfg.Settings.MaxPending:
		return e.notStarted(tooManyPending(p))
	}
	o := e.newOp()
	o.extend()
	o.role, o.comm, o.peer, o.buf, o.status = sending, c, p, buf, c.sendStatus(buf, tag)
	o.sendMode, o.style = mode, style
	e.slots.reserve()
	e.slots.assign(o, queued)
	p.pendingSends++
	p.sends.Push(&o.node, o)
	return o
}

// sendNextPacketOf sends the next packet of the first send in the queue, and reports false if there
// is no room. The protocol is chosen only now, so that credit which came meanwhile counts.
func (p *peer) sendNextPacketOf(o *op) bool {
	if o.state == fragmenting {
		return p.sendFragment(o)
	}
	size := o.buf.Size()
	env := matching.Envelope{Bits: o.comm.bits | uint64(o.status.Tag), Len: int64(size), SendID: o.id, Kind: kindEager}
	switch {
	case !p.isEager(size) || o.sendMode == Synchronous && size > p.maxPayload:
		return p.startRendezvous(o, env)
	case o.sendMode == Synchronous:
		env.Kind = kindSync
	case size <= p.maxPayload:
		env.SendID = 0 // Nothing more will be said about this message.
	}
	// Short sends that have queued up may share a frame, which the last of them sends.
	if !p.sendEager(env, o.buf, env.SendID == 0 && o.node.Next() != nil) {
		return false
	}
	switch {
	case o.sendMode == Synchronous:
		p.markOffered(o, env.Kind)
	case size > p.maxPayload:
		o.state, o.moved, o.total = fragmenting, p.maxPayload, size
		o.noteMoving(0)
	default:
		p.endSend(o, nil)
	}
	return true
}

// sendEager sends an envelope with as much of the message as one packet holds. If more is
// true, the link may hold the packet back until it is flushed.
func (p *peer) sendEager(env matching.Envelope, buf datatype.Buffer, more bool) bool {
	size := buf.Size()
	room, ok := p.route.ReserveEnvelope(env, min(size, p.maxPayload))
	if !ok {
		return false
	}
	p.pack(room, buf, 0)
	p.route.Commit(more)
	if size > p.maxPayload {
		p.noteEager(size, byFragments, more)
	} else {
		p.noteEager(size, byEager, more)
	}
	return true
}

// noteEager accounts for an eager message whose envelope has left, and spends credit on all of it.
func (p *peer) noteEager(size, protocol int, held bool) {
	if held {
		p.engine.driver.NoteHeld()
	}
	p.credit -= p.cost(size)
	p.envelopesOut++
	p.sent[protocol].add(size)
}

// sendPiece sends the next part of a long message, after a control header.
func (p *peer) sendPiece(o *op, header control) bool {
	n := min(o.total-o.moved, p.maxPayload)
	packet := p.route.ReserveControl(controlSize + n)
	if packet == nil {
		return false
	}
	header.offset = int64(o.moved)
	header.encode(packet)
	p.pack(packet[controlSize:], o.buf, o.moved)
	p.route.Commit(false)
	p.engine.driver.NotePiece()
	p.noteStreamed(n)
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
	p.pendingSends--
	o.completeWith(err)
	if o.sendMode == Buffered {
		p.engine.endBuffered(o)
	}
}
