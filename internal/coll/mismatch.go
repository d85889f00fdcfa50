package coll

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

const sameCalls = "every rank must make the same collective calls in the same order, with matching lengths and the same root"

// checkMessage fails the call unless a message agrees with it and has the size expected.
func (g *Group) checkMessage(from int, got pml.Status, size int) {
	var err error
	d := g.compare(got.Tag)
	switch {
	case d.cause != noDifference:
		err = g.explain(d, from, opOf(got.Tag) == opFailed)
	case got.Bytes != size: // Only counts that no digest covers get here, so the sizes are the program's own.
		d.cause = otherCall
		err = errs.Invalid("rank %d sent %d bytes where this rank expects %d; %s", from, got.Bytes, size, sameCalls)
	default:
		return
	}
	if got.Bytes > size && g.long == (got.Tag&longBit != 0) {
		err = fmt.Errorf("%w: %w", errs.ErrTruncated, err)
	}
	g.fail(err, d)
}

// explain describes a difference that this rank found in a peer's message, or that the peer reported.
func (g *Group) explain(d difference, peer int, reported bool) error {
	who := fmt.Sprintf("rank %d and this rank disagree", peer)
	if reported {
		who = fmt.Sprintf("rank %d reports that ranks disagree", peer)
	}
	switch {
	case d.cause == pastMaxAlloc:
		return errs.Invalid("rank %d reports that a rank's result is past WEFT_MAX_ALLOC; use the Into form, or raise that setting", peer)
	case d.cause == otherOp:
		return errs.Invalid("ranks disagree on the operation: one uses %s and another %s; every rank must give the same op",
			g.cfg.Builtins.name(d.ops[0]), g.cfg.Builtins.name(d.ops[1]))
	case d.cause == otherType && g.signature != 0:
		return errs.Invalid("%s on the element type, which is %v here; every rank must reduce numbers of the same kinds and sizes",
			who, g.reduction.elem)
	}
	return errs.Invalid("%s on a length, the root or the call; %s, and a call that is refused counts as one", who, sameCalls)
}
