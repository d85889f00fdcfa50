package pml

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/mtl"
)

// Message is one that a matched probe has taken out of matching.
type Message struct {
	claim  Request
	status Status
	comm   *Comm
}

// Probe waits for a message and describes it.
func (c *Comm) Probe(ctx context.Context, src, tag int) (Status, error) {
	m, err := c.blockingProbe(ctx, matching.WaitForMatch, probing, src, tag)
	return m.status, err
}

// Mprobe waits for a message and takes it.
func (c *Comm) Mprobe(ctx context.Context, src, tag int) (Message, error) {
	return c.blockingProbe(ctx, matching.Receive, claiming, src, tag)
}

// MprobeAtMost is Mprobe for a caller that will allocate the buffer. A message longer than
// WEFT_MAX_ALLOC is an error, and is left for another receive.
func (c *Comm) MprobeAtMost(ctx context.Context, src, tag int) (Message, error) {
	return c.blockingProbe(ctx, matching.WaitForMatch, measuring, src, tag)
}

// Iprobe describes a message, if there is one.
func (c *Comm) Iprobe(src, tag int) (Status, bool, error) {
	m, found, err := c.iprobe(0, probing, src, tag)
	return m.status, found, err
}

// Improbe takes a message, if there is one.
func (c *Comm) Improbe(src, tag int) (Message, bool, error) {
	return c.iprobe(matching.Consume, claiming, src, tag)
}

func (c *Comm) blockingProbe(ctx context.Context, mode matching.Mode, r role, src, tag int) (Message, error) {
	if !c.canStart(ctx) {
		return Message{status: noStatus}, c.refusal(ctx)
	}
	if c.MustRecord(ctx) {
		defer c.Record(&ctx).End()
	}
	c.engine.driver.Enter()
	defer c.engine.driver.Leave()
	return c.probe(ctx, mode, r, src, tag)
}

// iprobe makes progress, so that a loop of nothing but such calls comes to see a message.
func (c *Comm) iprobe(mode matching.Mode, r role, src, tag int) (Message, bool, error) {
	if c == nil {
		return Message{status: noStatus}, false, errNilComm
	}
	var call *profile.Call
	if c.Profiled() {
		call = c.Record(nil)
		defer call.End()
	}
	c.engine.driver.Enter()
	defer c.engine.driver.Leave()
	c.engine.driver.PollOnce()
	m, err := c.probe(context.Background(), mode, r, src, tag)
	if errors.Is(err, errNothing) {
		call.SetFruitless()
		return m, false, c.lostSender(src)
	}
	return m, err == nil, err
}

// probe posts a probe of any role, and waits for its answer.
func (c *Comm) probe(ctx context.Context, mode matching.Mode, r role, src, tag int) (Message, error) {
	o := c.post(mode, r, datatype.Buffer{}, src, tag)
	if err := c.engine.await(ctx, o); err != nil {
		c.engine.withdrawAndAwait(o, err)
	}
	if r != probing && o.failure() == nil {
		return Message{o.request(), o.status, c}, nil
	}
	err := o.collect()
	if err != nil && !errors.Is(err, errs.ErrNoBuffer) {
		return Message{status: noStatus}, err
	}
	return Message{status: o.status}, err
}

// answerProbe gives a probe of any role the envelope that it has found.
func (o *op) answerProbe(env matching.Envelope, payload []byte) {
	switch o.status.Stored = o.status.Bytes; {
	case o.role == probing && env.Len >= 0:
		o.complete()
	case o.role == measuring:
		o.claimIfAllocatable(env)
	case !o.rejectIfMalformed(env, payload):
		o.peer.envelopesIn++
		o.claim(env, payload)
	}
}

// claimIfAllocatable turns a probe that has found a message into a claim of it, unless it is
// too long. As that happens at once, other probes that wait are not woken for nothing.
func (o *op) claimIfAllocatable(env matching.Envelope) {
	if limit := o.engine.cfg.Settings.MaxAlloc; env.Len > limit {
		o.completeWith(tooLongToAllocate(o.status, limit))
		return
	}
	o.role = claiming
	o.engine.transport.Post(matching.Match{Bits: env.Bits, Peer: mtl.Peer(o.peer.rank)}, matching.Consume, o.id)
}

// claim keeps a matched envelope until its receive comes. Its credit is not
// repaid, and a synchronous sender not told, before then.
func (o *op) claim(env matching.Envelope, payload []byte) {
	e := o.engine
	o.extend()
	o.envelope, o.copied = env, e.bytes.Clone(payload)
	o.complete()
	e.claims.Push(&o.node, o)
}

// Status describes the message.
func (m Message) Status() Status { return m.status }

var errNoMessage = errs.Invalid("the Message was received already, or is not from a matched probe")

// Recv receives the message. It is matched, so only a context that has already
// ended stops it.
func (m Message) Recv(ctx context.Context, buf datatype.Buffer) (Status, error) {
	if m.claim.op == nil {
		return noStatus, errNoMessage
	}
	e := m.claim.op.engine
	if !e.world.canStart(ctx) {
		return noStatus, e.world.refusal(ctx)
	}
	if m.comm.MustRecord(ctx) {
		return m.recordRecv(ctx, buf)
	}
	e.driver.Enter()
	return e.finishAndLeave(ctx, m.start(buf))
}

// Irecv starts to receive the message.
func (m Message) Irecv(buf datatype.Buffer) Request {
	if m.claim.op == nil {
		return Failed(errNoMessage)
	}
	e := m.claim.op.engine
	e.driver.Enter()
	defer e.driver.Leave()
	if !m.comm.Profiled() {
		return m.start(buf).request()
	}
	defer m.comm.Record(nil).End()
	r := m.start(buf).request()
	m.comm.noteRequest(r, incoming)
	return r
}

// start turns the claim into a receive. After a bad buffer the claim still stands.
func (m Message) start(buf datatype.Buffer) *op {
	o := m.claim.op
	e := o.engine
	switch {
	case e.closing:
		return e.notStarted(errClosed)
	case buf.Err() != nil:
		return e.notStarted(buf.Err())
	case !m.claim.live():
		return e.notStarted(errNoMessage)
	case o.peer != nil && o.comm.revocation() != nil:
		return e.notStarted(o.comm.revokedError())
	}
	o.gen++
	if o.peer == nil {
		return o // The message is from ProcNull.
	}
	e.claims.Remove(&o.node)
	payload := o.copied
	o.role, o.buf, o.mode, o.copied = receiving, buf, 0, nil
	e.slots.reserve()
	e.slots.assign(o, posted)
	o.peer.envelopesIn-- // The claim has counted it, and the receive will.
	(*upcalls)(e).Matched(o.id, mtl.Peer(o.peer.rank), o.envelope, payload)
	e.bytes.Put(payload)
	return o
}
