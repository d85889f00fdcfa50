package pml

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
)

var (
	errNilComm    = errs.Invalid("the communicator is nil")
	errNilContext = errs.Invalid("the context is nil")
)

// canStart reports whether a call that takes a context can start. If not, refusal says why.
func (c *Comm) canStart(ctx context.Context) bool { return c != nil && ctx != nil && ctx.Err() == nil }

func (c *Comm) refusal(ctx context.Context) error {
	switch {
	case c == nil:
		return errNilComm
	case ctx == nil:
		return errNilContext
	}
	return ctx.Err()
}

// direction says whether arguments belong to a send, or to a receive or probe, which may
// have wildcards.
type direction bool

const (
	outgoing direction = false
	incoming direction = true
)

// accepts reports whether an operation may have a tag. With AnyTag that is a receive or a probe.
func (d direction) accepts(tag int) bool {
	return uint(tag) <= MaxTag || d == incoming && tag == AnyTag
}

// resolve checks an operation's arguments, and is the one place that refuses them. It returns the peer that rank names,
// which is nil for AnySource and ProcNull. It also enters that peer in c.peers, so a later
// call that finds it there knows the rank to be valid.
func (c *Comm) resolve(d direction, buf datatype.Buffer, rank, tag int) (*peer, error) {
	switch {
	case c.engine.closing:
		return nil, errClosed
	case c.peers == &noPeers && c.use() != nil:
		return nil, c.revokedError()
	case uint(rank) >= uint(c.size) && rank != ProcNull && (d == outgoing || rank != AnySource):
		return nil, badRank(d, rank, c.size)
	case !d.accepts(tag):
		return nil, badTag(tag)
	case buf.Err() != nil || rank < 0:
		return nil, buf.Err()
	}
	if p := c.peers.Get(rank); p != nil {
		return p, nil
	}
	return c.addPeer(rank), nil
}

// addPeer connects to one of c's ranks. From now on its death is noticed.
func (c *Comm) addPeer(rank int) *peer {
	p := c.engine.peer(c.worldRank(rank))
	c.peers.Add(rank, p)
	return p
}

// notStarted returns the complete operation of a call that was refused with err or, if err
// is nil, named ProcNull.
func (e *Engine) notStarted(err error) *op {
	if err != nil {
		return e.completedOp(noStatus, err)
	}
	return e.completedOp(nullStatus, nil)
}

func badRank(d direction, rank, size int) error {
	role := "destination"
	if d == incoming {
		role = "source"
	}
	switch {
	case rank == AnySource:
		return errs.Invalid("the destination is AnySource, which only a receive can name")
	case rank < 0:
		return errs.Invalid("%s rank %d is negative; use ProcNull where there is no such rank", role, rank)
	case size == 1:
		return errs.Invalid("%s rank %d is not in the communicator, which has only rank 0; "+
			`if that is the whole job, start more ranks, as with "weft run -n 2"`, role, rank)
	}
	return errs.Invalid("%s rank %d is not in the communicator, which has ranks 0 to %d", role, rank, size-1)
}

func badTag(tag int) error {
	if tag == AnyTag {
		return errs.Invalid("the tag is AnyTag, which only a receive can name")
	}
	return errs.Invalid("tag %d is not from 0 to %d", tag, MaxTag)
}
