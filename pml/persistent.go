package pml

import (
	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/profile"
)

// Persistent is the arguments of a send or receive that can be started again and again.
type Persistent struct {
	comm      *Comm
	direction direction
	mode      SendMode
	buf       datatype.Buffer
	rank, tag int

	starting bool // A buffered send is copying its message, with the lock released.
	last     Request
}

// SendInit prepares an [Comm.Isend].
func (c *Comm) SendInit(buf datatype.Buffer, dst, tag int, mode SendMode) Persistent {
	return Persistent{comm: c, direction: outgoing, mode: mode, buf: buf, rank: dst, tag: tag}
}

// RecvInit prepares an [Comm.Irecv].
func (c *Comm) RecvInit(buf datatype.Buffer, src, tag int) Persistent {
	return Persistent{comm: c, direction: incoming, buf: buf, rank: src, tag: tag}
}

var (
	errNotPersistent = errs.Invalid("the Persistent is not from SendInit, RecvInit or their kin, or its communicator is nil")
	errStillActive   = errs.Invalid("Start of a Persistent that is still active: wait for its last start")
)

// Batch starts persistent operations, and keeps the engine's lock from one to the next.
// The zero Batch is ready for use, and End must follow.
type Batch struct {
	entered *Engine
	call    *profile.Call
}

// enter takes the lock of p's engine, and reports false if p has none.
func (b *Batch) enter(p *Persistent) bool {
	if p == nil || p.comm == nil {
		return false
	}
	if e := p.comm.engine; b.entered != e {
		b.End()
		b.entered = e
		if p.comm.Profiled() {
			b.call = p.comm.Record(nil)
		}
		e.driver.Enter()
	}
	return true
}

// Refuse returns a request that has failed with err in place of starting p. Close reports
// the error unless a wait does.
func (b *Batch) Refuse(p *Persistent, err error) Request {
	if !b.enter(p) {
		return Failed(err)
	}
	return b.entered.notStarted(err).request()
}

// Start starts p, which may be nil.
func (b *Batch) Start(p *Persistent) Request {
	if !b.enter(p) {
		return Failed(errNotPersistent)
	}
	c := p.comm
	switch {
	case p.starting || p.last.pending():
		return b.Refuse(p, errStillActive)
	case p.direction == incoming:
		p.last = c.post(matching.Receive, receiving, p.buf, p.rank, p.tag).request()
	default:
		p.starting = true
		o := c.send(p.buf, p.rank, p.tag, p.mode, nonblocking)
		if o == nil {
			o = c.engine.completedOp(c.sendStatus(p.buf, p.tag), nil)
		}
		p.last, p.starting = o.request(), false
	}
	if b.call != nil {
		p.noteStart(b.call)
	}
	return p.last
}

// End releases the lock.
func (b *Batch) End() {
	if b.entered != nil {
		b.entered.driver.Leave()
		b.entered = nil
	}
	if b.call != nil {
		b.call.End()
		b.call = nil
	}
}
