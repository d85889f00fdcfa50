package mpi

import (
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// Persistent is a send or receive that can be started again and again. Bad
// arguments are reported by each start's Wait.
type Persistent struct {
	_ [0]func() // Two of them cannot be compared.
	p pml.Persistent
}

// SendInit prepares a [Comm.Isend].
func (c *Comm) SendInit(buf Buffer, dst, tag int) *Persistent {
	return &Persistent{p: c.core().SendInit(buf, dst, tag, pml.Standard)}
}

// SsendInit prepares a [Comm.Issend].
func (c *Comm) SsendInit(buf Buffer, dst, tag int) *Persistent {
	return &Persistent{p: c.core().SendInit(buf, dst, tag, pml.Synchronous)}
}

// BsendInit prepares a [Comm.Ibsend].
func (c *Comm) BsendInit(buf Buffer, dst, tag int) *Persistent {
	return &Persistent{p: c.core().SendInit(buf, dst, tag, pml.Buffered)}
}

// RsendInit is [Comm.SendInit].
func (c *Comm) RsendInit(buf Buffer, dst, tag int) *Persistent { return c.SendInit(buf, dst, tag) }

// RecvInit prepares a [Comm.Irecv]. Its wildcards stay wildcards.
func (c *Comm) RecvInit(buf Buffer, src, tag int) *Persistent {
	return &Persistent{p: c.core().RecvInit(buf, src, tag)}
}

func (p *Persistent) core() *pml.Persistent {
	if p == nil {
		return nil
	}
	return &p.p
}

// Start starts the operation on what the buffer holds now. While the last start is
// incomplete, the request gives [ErrInvalid].
func (p *Persistent) Start() Request {
	var r [1]Request
	StartAll(r[:], p)
	return r[0]
}

// StartAll sets reqs[i] to ps[i].Start(), in order, and costs less than those calls would.
//
// If reqs is shorter than ps, nothing starts, and each of its requests gives [ErrInvalid].
// If it is empty too, so that no request can hold the error, [Job.Close] reports it.
func StartAll(reqs []Request, ps ...*Persistent) {
	var batch pml.Batch
	if len(reqs) < len(ps) {
		err := errs.Invalid("StartAll has %d requests for %d operations; give it one for each", len(reqs), len(ps))
		for i := range max(len(reqs), 1) {
			if r := batch.Refuse(ps[i].core(), err); i < len(reqs) {
				reqs[i] = Request(r)
			}
		}
		ps = nil
	}
	for i, p := range ps {
		reqs[i] = Request(batch.Start(p.core()))
	}
	batch.End()
}
