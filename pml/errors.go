package pml

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/errs"
)

var (
	errClosed           = fmt.Errorf("%w: Close has been called", errs.ErrClosed)
	errTooLate          = errors.New("it first made contact when this rank had all but closed")
	errCanceled         = errs.ErrCanceled
	errUnmatchedAtClose = fmt.Errorf("%w: %w with the receive unmatched", errs.ErrCanceled, errs.ErrClosed)
	errNothing          = errors.New("no such message") // the answer to a probe that does not wait
)

// expected reports whether an error is one that Close need not mention.
func expected(err error) bool {
	return err == errCanceled || err == errUnmatchedAtClose || err == errUnmatchedAtPart || err == errNothing //nolint:errorlint // not those that wrap them
}

// describeTag says which tag is in some bits. A collective's tags mean nothing to the program.
func describeTag(bits uint64) string {
	if bits&libraryBit != 0 {
		return "in a collective"
	}
	return fmt.Sprint("with tag ", tagOf(bits))
}

// describeTag also names the communicator, to which the ranks and tags in an error belong.
func (o *op) describeTag() string {
	switch {
	case o.comm.bits&libraryBit != 0: // The collective's own error names it.
		return describeTag(libraryBit)
	case o.status.Tag == AnyTag:
		return "with any tag" + o.comm.OnNamed()
	}
	return describeTag(uint64(o.status.Tag)) + o.comm.OnNamed()
}

func truncated(o *op) error {
	s := o.status
	return fmt.Errorf("receive from rank %d %s: %w: %d bytes sent, room for %d; use a buffer as long as the sender's, and of its type",
		s.Source, o.describeTag(), errs.ErrTruncated, s.Bytes, s.Stored)
}

func poolFull(size int, used, limit int64) error {
	return fmt.Errorf("buffered send of %d bytes: %w: %d of the pool's %d bytes are in use; raise WEFT_BSEND_POOL",
		size, errs.ErrNoBuffer, used, limit)
}

func tooManyPending(p *peer) error {
	return fmt.Errorf("send to %s: %w: %d sends to it are pending; wait for some, or raise WEFT_MAX_PENDING",
		p.worldName(), errs.ErrNoBuffer, p.pendingSends)
}

func tooLongToAllocate(s Status, limit int64) error {
	return fmt.Errorf("receive from rank %d with tag %d: %w: the message has %d bytes and the limit is %d; take it with Recv, or raise WEFT_MAX_ALLOC",
		s.Source, s.Tag, errs.ErrNoBuffer, s.Bytes, limit)
}

func neverReceived(o *op) error {
	return fmt.Errorf("send of %d bytes %s: %w: %w on %s, which never received it",
		o.status.Bytes, o.describeTag(), errs.ErrCanceled, errs.ErrClosed, o.peer.worldName())
}

func peerClosed(o *op) error {
	if o.role == sending {
		return neverReceived(o)
	}
	if lost := o.comm.lost(); o.peer == nil && len(lost) == o.comm.size-1 {
		return fmt.Errorf("receive from any other rank %s: all are lost: %w", o.describeTag(), o.engine.peer(o.comm.worldRank(lost[0])).lost)
	}
	from := "any other rank"
	if o.peer != nil {
		from = fmt.Sprint("rank ", o.status.Source)
	}
	cure := "; check that the send has the same tag and communicator, and that its rank does not return early"
	if o.comm.bits&libraryBit != 0 {
		cure = ""
	}
	return fmt.Errorf("receive from %s %s: %w: %w there, and no such message was sent%s", from, o.describeTag(), errs.ErrCanceled, errs.ErrClosed, cure)
}
