package coll

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// nobody stands for the missing half of a step.
const nobody = -1

// A tag is a digest above two flags.
const (
	flagFailed = 1 << iota // the sender has found a disagreement, or heard of one
	flagLong               // the sender follows the long algorithm
	flagBits   = iota
	digestBits = 31 - flagBits
)

// call is the state of the collective in progress. Its error is sticky, so an
// algorithm reads as a plain list of steps.
type call struct {
	ctx    context.Context
	digest uint64
	long   bool
	err    error // the first failure
	halted bool  // pml has failed, so steps do nothing
}

// agreeOn adds a value to those that must be the same on every rank. This is
// Fibonacci hashing, whose top bits set close values furthest apart.
func (c *call) agreeOn(v int) { c.digest = (c.digest + uint64(v)) * 0x9e3779b97f4a7c15 }

func (c *call) ok() bool { return c.err == nil }

func (c *call) fail(err error) {
	if c.err == nil {
		c.err = err
	}
}

func (c *call) tag() int {
	tag := int(c.digest>>(64-digestBits)) << flagBits
	if c.long {
		tag |= flagLong
	}
	if c.err != nil {
		tag |= flagFailed
	}
	return tag
}

func (g *Group) send(to int, out []byte) { g.exchange(to, out, nobody, nil) }

func (g *Group) recv(from int, in []byte) (long bool) { return g.exchange(nobody, nil, from, in) }

func (g *Group) exchange(to int, out []byte, from int, in []byte) (long bool) {
	return g.step(to, datatype.Slice(out), from, datatype.Slice(in))
}

// step sends out to one rank while it fills in from another; either may be
// nobody. It reports whether the rank it heard follows the long algorithm.
func (g *Group) step(to int, out datatype.Buffer, from int, in datatype.Buffer) (long bool) {
	if g.halted || to == nobody && from == nobody {
		return false
	}
	if !g.ok() {
		out = datatype.Buffer{}
	}
	var (
		status pml.Status
		err    error
		tag    = g.tag()
	)
	switch {
	case from == nobody:
		err = g.wire.Send(g.ctx, out, to, tag, pml.Standard)
	case to == nobody:
		status, err = g.wire.Recv(g.ctx, in, from, pml.AnyTag)
	default:
		status, err = g.wire.Sendrecv(g.ctx, out, to, tag, in, from, pml.AnyTag)
	}
	if err != nil || from != nobody && (status.Tag != tag || status.Bytes != in.Size()) {
		g.misstep(err, from, status, tag, in.Size())
	}
	return !g.halted && status.Tag&flagLong != 0
}

func (c *call) misstep(err error, from int, got pml.Status, tag, size int) {
	if c.halted = err != nil && !errors.Is(err, errs.ErrTruncated); c.halted {
		c.fail(err)
	} else if c.ok() {
		c.fail(disagreement(from, got, tag, size))
	}
}

// disagreement explains a message that is not the one expected.
func disagreement(from int, got pml.Status, tag, size int) error {
	const cure = "every rank must make the same collective calls in the same order, with matching lengths and the same root"
	switch {
	case got.Tag&flagFailed != 0:
		return errs.Invalid("rank %d reports that ranks disagree, or that a result is past WEFT_MAX_ALLOC; %s", from, cure)
	case got.Bytes == size || (got.Tag^tag)&flagLong != 0:
		return errs.Invalid("rank %d disagrees with this rank on a length, the root or the call; %s", from, cure)
	}
	err := errs.Invalid("rank %d sent %d bytes where this rank expects %d; %s", from, got.Bytes, size, cure)
	if got.Bytes > size {
		return fmt.Errorf("%w: %w", errs.ErrTruncated, err)
	}
	return err
}
