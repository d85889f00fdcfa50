package pml

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/errs"
)

var (
	errClosed           = fmt.Errorf("%w: Close has been called", errs.ErrClosed)
	errCanceled         = errs.ErrCanceled
	errUnmatchedAtClose = fmt.Errorf("%w: %w with the receive unmatched", errs.ErrCanceled, errs.ErrClosed)
	errNothing          = errors.New("no such message") // the answer to a probe that does not wait
)

// expected reports whether an error is one that Close need not mention.
func expected(err error) bool {
	return err == errCanceled || err == errUnmatchedAtClose || err == errNothing //nolint:errorlint // not those that wrap them
}

func truncated(s Status) error {
	return fmt.Errorf("receive from rank %d, tag %d: %w: %d bytes sent, room for %d", s.Source, s.Tag, errs.ErrTruncated, s.Bytes, s.Stored)
}

func poolFull(size int, used, limit int64) error {
	return fmt.Errorf("buffered send of %d bytes: %w: %d of the pool's %d bytes are in use; raise WEFT_BSEND_POOL",
		size, errs.ErrNoBuffer, used, limit)
}

func tooManyPending(p *peer) error {
	return fmt.Errorf("send to world rank %d: %w: %d sends to it are pending; wait for some, or raise WEFT_MAX_PENDING",
		p.rank, errs.ErrNoBuffer, p.pending)
}

func tooLongToAllocate(s Status, limit int64) error {
	return fmt.Errorf("receive from rank %d, tag %d: %w: the message has %d bytes and the limit is %d; take it with Recv, or raise WEFT_MAX_ALLOC",
		s.Source, s.Tag, errs.ErrNoBuffer, s.Bytes, limit)
}

func neverReceived(o *op) error {
	return fmt.Errorf("send of %d bytes, tag %d: %w: %w on world rank %d, which never received it",
		o.status.Bytes, o.status.Tag, errs.ErrCanceled, errs.ErrClosed, o.peer.rank)
}

func peerClosed(o *op) error {
	if o.role == sending {
		return neverReceived(o)
	}
	tag := "any tag"
	switch {
	case o.comm.bits&libraryBit != 0:
		tag = "a collective"
	case o.status.Tag != AnyTag:
		tag = fmt.Sprint("tag ", o.status.Tag)
	}
	from := "any other rank"
	if o.peer != nil {
		from = fmt.Sprint("rank ", o.status.Source)
	}
	return fmt.Errorf("receive from %s, %s: %w: %w there, and no such message was sent", from, tag, errs.ErrCanceled, errs.ErrClosed)
}
