package pml

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/matching"
)

// Message is one that a matched probe has taken out of matching.
type Message struct {
	claim  Request
	status Status
}

// Probe waits for a message and describes it.
func (c *Comm) Probe(ctx context.Context, src, tag int) (Status, error) {
	m, err := c.search(ctx, matching.Stay, src, tag)
	return m.status, err
}

// Mprobe waits for a message and takes it.
func (c *Comm) Mprobe(ctx context.Context, src, tag int) (Message, error) {
	return c.search(ctx, matching.Stay|matching.Consume, src, tag)
}

// Iprobe describes a message, if there is one.
func (c *Comm) Iprobe(src, tag int) (Status, bool, error) {
	m, found, err := c.glance(0, src, tag)
	return m.status, found, err
}

// Improbe takes a message, if there is one.
func (c *Comm) Improbe(src, tag int) (Message, bool, error) {
	return c.glance(matching.Consume, src, tag)
}

// MprobeAtMost is Mprobe for a caller that will allocate the buffer. A message
// longer than the setting allows is an error, and is left for another receive.
func (c *Comm) MprobeAtMost(ctx context.Context, src, tag int) (Message, error) {
	if err := c.mayBlock(ctx); err != nil {
		return Message{status: noStatus}, err
	}
	c.engine.enter()
	defer c.engine.leave()
	for {
		m, err := c.look(ctx, 0, src, tag)
		if limit := c.engine.cfg.Settings.MaxAlloc; err == nil && int64(m.status.Bytes) > limit {
			return m, tooLongToAllocate(m.status, limit)
		}
		if err == nil {
			m, err = c.look(ctx, matching.Consume, src, tag)
		}
		if !errors.Is(err, errNothing) {
			return m, err
		}
		if m, err := c.look(ctx, matching.Stay, src, tag); err != nil {
			return m, err
		}
	}
}

func (c *Comm) search(ctx context.Context, mode matching.Mode, src, tag int) (Message, error) {
	if err := c.mayBlock(ctx); err != nil {
		return Message{status: noStatus}, err
	}
	c.engine.enter()
	defer c.engine.leave()
	return c.look(ctx, mode, src, tag)
}

// glance makes progress, so that a loop of nothing else comes to see a message.
func (c *Comm) glance(mode matching.Mode, src, tag int) (Message, bool, error) {
	if c == nil {
		return Message{status: noStatus}, false, errNilComm
	}
	e := c.engine
	e.enter()
	defer e.leave()
	e.pollOnce()
	m, err := c.look(context.Background(), mode, src, tag)
	if errors.Is(err, errNothing) {
		return m, false, c.lostSender(src)
	}
	return m, err == nil, err
}

func (c *Comm) look(ctx context.Context, mode matching.Mode, src, tag int) (Message, error) {
	r := peeking
	if mode&matching.Consume != 0 {
		r = claiming
	}
	e := c.engine
	o := c.post(r, mode, datatype.Buffer{}, src, tag)
	e.conclude(ctx, o)
	if r == claiming && o.err == nil {
		return Message{Request{o, o.gen}, o.status}, nil
	}
	status, err := e.collect(o)
	if err != nil {
		status = noStatus
	}
	return Message{status: status}, err
}

// claim keeps a matched envelope until its receive comes. Its credit is not
// repaid, and a synchronous sender not told, before then.
func (e *Engine) claim(o *op, env matching.Envelope, payload []byte) {
	e.extend(o)
	o.envelope, o.copied = env, e.bytes.Clone(payload)
	e.complete(o, nil)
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
	if err := e.world.mayBlock(ctx); err != nil {
		return noStatus, err
	}
	e.enter()
	defer e.leave()
	return e.finish(ctx, m.start(buf))
}

// Irecv starts to receive the message.
func (m Message) Irecv(buf datatype.Buffer) Request {
	if m.claim.op == nil {
		return Failed(errNoMessage)
	}
	e := m.claim.op.engine
	e.enter()
	defer e.leave()
	o := m.start(buf)
	return Request{o, o.gen}
}

// start turns the claim into a receive. After a bad buffer the claim still stands.
func (m Message) start(buf datatype.Buffer) *op {
	o := m.claim.op
	e := o.engine
	err := e.admit(buf.Err())
	if err == nil && o.gen != m.claim.gen {
		err = errNoMessage
	}
	if err != nil {
		return e.settled(noStatus, err)
	}
	o.gen++
	if o.peer == nil { // from ProcNull
		return o
	}
	e.claims.Remove(&o.node)
	payload := o.copied
	o.role, o.buf, o.stays, o.copied = receiving, buf, false, nil
	e.stock()
	e.slots.assign(o, posted)
	o.peer.receive(o, o.envelope, payload)
	e.bytes.Put(payload)
	return o
}
