package mpi

import (
	"context"

	"github.com/weft-hpc/weft/pml"
)

// Send sends buf to rank dst, and returns when buf may be reused. That may be
// before the message is received or, as in MPI, not until then: two ranks that
// both Send before they Recv can deadlock. Use [Comm.Sendrecv] or [Comm.Isend].
func (c *Comm) Send(ctx context.Context, buf Buffer, dst, tag int) error {
	return c.core().Send(ctx, buf, dst, tag, pml.Standard)
}

// Ssend is [Comm.Send], but returns only once a receive has matched.
func (c *Comm) Ssend(ctx context.Context, buf Buffer, dst, tag int) error {
	return c.core().Send(ctx, buf, dst, tag, pml.Synchronous)
}

// Bsend is [Comm.Send], but never waits: it copies buf into a pool of
// WEFT_BSEND_POOL bytes, and gives [ErrNoBuffer] if that has no room. [Job.Close]
// delivers what is left in the pool, and reports what could not be delivered.
func (c *Comm) Bsend(ctx context.Context, buf Buffer, dst, tag int) error {
	return c.core().Send(ctx, buf, dst, tag, pml.Buffered)
}

// Rsend is [Comm.Send]. Unlike MPI's, it is no error if no receive is posted yet.
func (c *Comm) Rsend(ctx context.Context, buf Buffer, dst, tag int) error {
	return c.Send(ctx, buf, dst, tag)
}

// Isend starts a [Comm.Send] and returns at once. buf is lent until the request
// completes.
func (c *Comm) Isend(buf Buffer, dst, tag int) Request {
	return Request(c.core().Isend(buf, dst, tag, pml.Standard))
}

// Issend starts a [Comm.Ssend].
func (c *Comm) Issend(buf Buffer, dst, tag int) Request {
	return Request(c.core().Isend(buf, dst, tag, pml.Synchronous))
}

// Ibsend is [Comm.Bsend], with its result in a request that is already complete.
func (c *Comm) Ibsend(buf Buffer, dst, tag int) Request {
	return Request(c.core().Isend(buf, dst, tag, pml.Buffered))
}

// Irsend is [Comm.Isend].
func (c *Comm) Irsend(buf Buffer, dst, tag int) Request { return c.Isend(buf, dst, tag) }
