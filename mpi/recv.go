package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
	"github.com/weft-hpc/weft/pml"
)

// Status describes a message. Bytes is what the sender sent, even if the buffer was
// shorter. For a send, Source is the sender itself.
type Status struct {
	Source, Tag, Bytes int
	stored             int
}

func statusOf(s pml.Status) Status { return Status{s.Source, s.Tag, s.Bytes, s.Stored} }

func result(s pml.Status, err error) (Status, error) { return statusOf(s), err }

// Count returns how many whole elements of type T a receive stored, or for a probe,
// how many were sent.
func Count[T any](s Status) int {
	if raw.SizeOf[T]() == 0 {
		return 0
	}
	return s.stored / raw.SizeOf[T]()
}

// Recv receives into buf the oldest message from rank src with the given tag. Either
// may be a wildcard. A shorter message leaves the rest of buf as it was; a longer
// one fills it and gives [ErrTruncated], with a valid Status.
func (c *Comm) Recv(ctx context.Context, buf Buffer, src, tag int) (Status, error) {
	return result(c.core().Recv(ctx, buf, src, tag))
}

// Irecv starts a [Comm.Recv] and returns at once. buf belongs to the library until
// the request completes.
func (c *Comm) Irecv(buf Buffer, src, tag int) Request {
	return Request(c.core().Irecv(buf, src, tag))
}

// Sendrecv sends out and receives into in at the same time, so ranks that swap
// cannot deadlock. If ctx ends, each half is withdrawn by itself, so one may have
// happened. The buffers must share no byte: see [Comm.SendrecvReplace].
func (c *Comm) Sendrecv(ctx context.Context, out Buffer, dst, sendTag int, in Buffer, src, recvTag int) (Status, error) {
	if overlap(out, in) && dst != ProcNull && src != ProcNull {
		return Status{Source: AnySource, Tag: AnyTag}, errOverlap
	}
	return result(c.core().Sendrecv(ctx, out, dst, sendTag, in, src, recvTag))
}

var errOverlap = errs.Invalid("Sendrecv's out and in overlap; use two buffers, or SendrecvReplace")

// overlap reports whether two contiguous buffers share a byte. Layouts with gaps
// may interleave, and telling would take as long as the message.
func overlap(a, b Buffer) bool {
	x, _ := a.Bytes()
	y, _ := b.Bytes()
	return raw.Overlap(x, y)
}

// SendrecvReplace is [Comm.Sendrecv] with one buffer, of which it sends a copy.
func (c *Comm) SendrecvReplace(ctx context.Context, buf Buffer, dst, sendTag, src, recvTag int) (Status, error) {
	return result(c.core().SendrecvReplace(ctx, buf, dst, sendTag, src, recvTag))
}
