// Package bracket defines the one order in which Reduce, Allreduce and ReduceScatter combine
// operands, over messages and on shared memory alike.
//
// With p the largest power of two that is not above the number n of operands, the first 2(n-p)
// are combined in adjacent pairs. That leaves p, which are the leaves of a perfect binary tree.
// Lower ranks are always on the left.
package bracket

import "math/bits"

// Bracket is that order for some number of operands.
type Bracket struct {
	Leaves int // This is a power of two.
	Pairs  int // So many of the first leaves have two operands.
}

// New returns the bracket of at least one operand.
func New(operands int) Bracket {
	leaves := 1 << (bits.Len(uint(operands)) - 1)
	return Bracket{leaves, operands - leaves}
}

// Leaf returns the leaf that an operand is part of.
func (b Bracket) Leaf(operand int) int { return max(operand/2, operand-b.Pairs) }

// First returns the first operand of a leaf.
func (b Bracket) First(leaf int) int { return leaf + min(leaf, b.Pairs) }

// Middle returns where the right half begins of the subtree that has the operands lo to hi-1.
func (b Bracket) Middle(lo, hi int) int {
	if hi-lo == 2 {
		return lo + 1
	}
	return b.First((b.Leaf(lo) + b.Leaf(hi)) / 2)
}
