package mpi

import (
	"context"
	"errors"
	"slices"

	"github.com/weft-hpc/weft/pml"
)

// Probe waits for a message that [Comm.Recv] would get, and describes it without
// receiving it. Another goroutine may take it first, or its sender withdraw it;
// [Comm.Mprobe] rules out both.
func (c *Comm) Probe(ctx context.Context, src, tag int) (Status, error) {
	return result(c.core().Probe(ctx, src, tag))
}

// Iprobe is [Comm.Probe], but reports false instead of waiting.
func (c *Comm) Iprobe(src, tag int) (Status, bool, error) {
	s, found, err := c.core().Iprobe(src, tag)
	return statusOf(s), found, err
}

// Mprobe waits for a message and takes it, so that only the returned Message can
// receive it.
func (c *Comm) Mprobe(ctx context.Context, src, tag int) (Message, error) {
	m, err := c.core().Mprobe(ctx, src, tag)
	return Message{m}, err
}

// Improbe is [Comm.Mprobe], but reports false instead of waiting.
func (c *Comm) Improbe(src, tag int) (Message, bool, error) {
	m, found, err := c.core().Improbe(src, tag)
	return Message{m}, found, err
}

// Message is one that a matched probe has taken. Receive it once: a second receive,
// through any copy, is [ErrInvalid].
type Message struct{ m pml.Message }

// Status describes the message.
func (m Message) Status() Status { return statusOf(m.m.Status()) }

// Recv receives the message into buf.
func (m Message) Recv(ctx context.Context, buf Buffer) (Status, error) {
	return result(m.m.Recv(ctx, buf))
}

// Irecv starts to receive the message into buf.
func (m Message) Irecv(buf Buffer) Request { return Request(m.m.Irecv(buf)) }

// RecvSlice receives a message of any length into a new slice. A length that is no
// whole number of elements is [ErrTruncated]. One above WEFT_MAX_ALLOC is
// [ErrNoBuffer], and that message is left to be received another way.
func RecvSlice[T any](ctx context.Context, c *Comm, src, tag int) ([]T, Status, error) {
	return RecvAppend[T](ctx, c, nil, src, tag)
}

// RecvAppend is [RecvSlice], but appends to dst. After [ErrTruncated] the result has
// the whole elements; after any other error it is dst.
func RecvAppend[T any](ctx context.Context, c *Comm, dst []T, src, tag int) ([]T, Status, error) {
	if err := Slice(dst).Err(); err != nil {
		return dst, Status{Source: AnySource, Tag: AnyTag}, err
	}
	m, err := c.core().MprobeAtMost(ctx, src, tag)
	if err != nil {
		return dst, statusOf(m.Status()), err
	}
	n := Count[T](statusOf(m.Status()))
	grown := slices.Grow(dst, n)[:len(dst)+n]
	s, err := m.Recv(context.Background(), Slice(grown[len(dst):])) // matched, so it runs to its end
	if err != nil && !errors.Is(err, ErrTruncated) {
		grown = dst
	}
	return grown, statusOf(s), err
}
