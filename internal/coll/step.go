package coll

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/pml"
)

// nobody is the rank to give for the missing half of a step.
const nobody = -1

// execution is the state of the collective in progress. It keeps its first error, so an
// algorithm reads as a plain list of steps.
type execution struct {
	ctx context.Context
	terms
	reduction *reduction // valid only while the call is a reduction

	err    error
	report difference // what to tell the other ranks about err
	halted bool       // pml has failed, so steps do nothing
}

func (e *execution) ok() bool { return e.err == nil }

func (e *execution) fail(err error, report difference) {
	if e.err == nil {
		e.err, e.report = err, report
	}
}

func (g *Group) send(to int, out []byte) { g.exchange(to, out, nobody, nil) }

func (g *Group) recv(from int, in []byte) (long bool) { return g.exchange(nobody, nil, from, in) }

func (g *Group) exchange(to int, out []byte, from int, in []byte) (long bool) {
	return g.step(to, datatype.Slice(out), from, datatype.Slice(in))
}

// step sends out to one rank while it fills in from another; either may be
// nobody. It reports whether the rank that it received from follows the long algorithm.
func (g *Group) step(to int, out datatype.Buffer, from int, in datatype.Buffer) (long bool) {
	if g.halted || to == nobody && from == nobody {
		return false
	}
	var (
		status pml.Status
		err    error
		tag    = g.tag()
	)
	if !g.ok() {
		out, tag = datatype.Buffer{}, g.report.tag(g.long)
	}
	switch {
	case from == nobody:
		err = g.library.Send(g.ctx, out, to, tag, pml.Standard)
	case to == nobody:
		status, err = g.library.RecvAnyTag(g.ctx, in, from, tag)
	default:
		status, err = g.library.Sendrecv(g.ctx, out, to, tag, in, from, pml.AnyTag)
	}
	if err != nil || from != nobody && (status.Tag != tag || status.Bytes != in.Size()) {
		g.examine(to, from, status, in.Size(), err)
	}
	return status.Tag&longBit != 0 && !g.halted
}

// swap is [Group.exchange] with one peer, for the steps that short reductions take.
func (g *Group) swap(peer int, out, in []byte) {
	if !g.ok() {
		g.exchange(peer, out, peer, in)
		return
	}
	tag := g.tag()
	status, err := g.library.Sendrecv(g.ctx, datatype.Slice(out), peer, tag, datatype.Slice(in), peer, pml.AnyTag)
	if err != nil || status.Tag != tag || status.Bytes != len(in) {
		g.examine(peer, peer, status, len(in), err)
	}
}

// examine looks into a step that has failed, or whose message is not the one expected.
func (g *Group) examine(to, from int, got pml.Status, size int, err error) {
	if err != nil && !errors.Is(err, errs.ErrTruncated) {
		g.halt(err, to, from)
	} else if g.ok() {
		g.checkMessage(from, got, size)
	}
}

// halt fails the call with an error from pml. Pml describes a message that Close cancelled
// by its tag and size, which mean nothing to the program, so that error gets other words.
func (g *Group) halt(err error, to, from int) {
	if errors.Is(err, errs.ErrCanceled) && errors.Is(err, errs.ErrClosed) {
		peers := fmt.Sprint("rank ", max(to, from))
		if to != from && to != nobody && from != nobody {
			peers = fmt.Sprintf("rank %d or %d", min(to, from), max(to, from))
		}
		err = fmt.Errorf("%w: %w: %s, or this rank, called Close before it had done its part in this collective",
			errs.ErrCanceled, errs.ErrClosed, peers)
	}
	g.halted = true
	g.fail(err, difference{})
}
