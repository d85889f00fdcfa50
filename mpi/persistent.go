package mpi

import (
	"sync"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// Persistent is a send or receive that can be started again and again. Bad
// arguments are reported by each start's Wait.
type Persistent struct {
	comm  *Comm
	start func() Request

	mu   sync.Mutex
	last pml.Request
}

// SendInit prepares a [Comm.Isend].
func (c *Comm) SendInit(buf Buffer, dst, tag int) *Persistent {
	return &Persistent{comm: c, start: func() Request { return c.Isend(buf, dst, tag) }}
}

// SsendInit prepares a [Comm.Issend].
func (c *Comm) SsendInit(buf Buffer, dst, tag int) *Persistent {
	return &Persistent{comm: c, start: func() Request { return c.Issend(buf, dst, tag) }}
}

// BsendInit prepares a [Comm.Ibsend].
func (c *Comm) BsendInit(buf Buffer, dst, tag int) *Persistent {
	return &Persistent{comm: c, start: func() Request { return c.Ibsend(buf, dst, tag) }}
}

// RsendInit is [Comm.SendInit].
func (c *Comm) RsendInit(buf Buffer, dst, tag int) *Persistent { return c.SendInit(buf, dst, tag) }

// RecvInit prepares a [Comm.Irecv]. Its wildcards stay wildcards.
func (c *Comm) RecvInit(buf Buffer, src, tag int) *Persistent {
	return &Persistent{comm: c, start: func() Request { return c.Irecv(buf, src, tag) }}
}

// Start starts the operation on what the buffer holds now. While the last start is
// incomplete, the request gives [ErrInvalid].
func (p *Persistent) Start() Request {
	if p == nil || p.start == nil {
		return Request(pml.Failed(errs.Invalid("the Persistent is not from SendInit, RecvInit or their kin")))
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.last.Pending() {
		return Request(p.comm.core().Failed(errs.Invalid("Start of a Persistent that is still active: wait for its last start")))
	}
	r := p.start()
	p.last = pml.Request(r)
	return r
}
