package coll

import (
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Code identifies a function by the address of its code.
type Code uintptr

// CodeOf is reflect's Value.Pointer, but does not move op to the heap.
func CodeOf[T any](op func(acc, in []T)) Code { return **(**Code)(unsafe.Pointer(&op)) }

// cached is a piece small enough to stay in the first-level cache between a
// copy and an operation, which makes the two one pass over memory.
const cached = 8 << 10

// operands are one step of a reduction: acc becomes mine combined with what a
// peer sends. Mine is only read, unless it is acc.
type operands[T any] struct {
	acc, mine []T
	from      int
	before    bool // the peer's ranks come before mine
}

// combine takes a step of a reduction while it sends out to a rank, or to nobody.
// It reports whether the peer follows the long algorithm.
func combine[T any](g *Group, to int, out []T, o *operands[T], op func(acc, in []T)) (long bool) {
	inPlace, before := same(o.acc, o.mine), o.before
	if len(o.acc) > fit[T](cached) && slices.Contains(g.job.Symmetric, CodeOf(op)) {
		before = !inPlace // the order that needs no copy
	}
	theirs := o.acc
	if inPlace || !before {
		theirs = borrow[T](g, incoming, len(o.acc))
	}
	long = g.exchange(to, raw.Bytes(out), o.from, raw.Bytes(theirs))
	switch {
	case !g.ok() || len(o.acc) == 0:
	case before && !inPlace:
		op(o.acc, o.mine)
	case inPlace && !before:
		op(o.acc, theirs)
	default:
		for lo := 0; lo < len(theirs); lo += fit[T](cached) {
			hi := min(lo+fit[T](cached), len(theirs))
			if acc, theirs := o.acc[lo:hi], theirs[lo:hi]; inPlace {
				op(theirs, acc)
				copy(acc, theirs)
			} else {
				copy(acc, o.mine[lo:hi])
				op(acc, theirs)
			}
		}
	}
	return long
}
