package coll

import (
	"context"

	"github.com/weft-hpc/weft/internal/sys/raw"
)

// agreeOnVector has the ranks agree on n elements of T, and chooses by their size.
func (g *Group) agreeOnVector(n, width int) {
	g.agreeOn(n)
	g.agreeOn(width)
	g.long = n*width > g.limits.short
}

// reduceUp combines mine with the results of t's children and passes that to its
// parent. It returns the result, which is acc or at a leaf mine, and the children
// that wait for an answer.
func reduceUp[T any](g *Group, t *tree, acc, mine []T, op func(acc, in []T)) (result []T, waiting uint64) {
	for i, child := range t.children {
		if combine(g, nobody, nil, &operands[T]{acc, mine, child.rank, child.rank < g.rank}, op) {
			waiting |= 1 << i
		}
		mine = acc
	}
	if t.parent != nobody {
		g.send(t.parent, raw.Bytes(mine))
	}
	return mine, waiting
}

// Reduce combines every rank's src into root's dst.
func Reduce[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T), root int) error {
	return g.run(ctx, reduce, func() error {
		if err := checkRooted[T](g, root); err != nil {
			return err
		}
		if g.rank != root {
			dst = src // for the check alone: it is never written
		}
		if err := checkReduction(dst, src, op); err != nil {
			return err
		}
		g.agreeOn(root)
		g.agreeOnVector(len(src), raw.SizeOf[T]())
		t := g.tree(binomialTree, g.place.ordered, root)
		if !g.long {
			g.answer(&t, reducePiece(g, &t, dst, src, op))
			return nil
		}
		g.answer(&t, reducePiece(g, &t, nil, nil, op))
		for p := g.pieces(len(src), fit[T](g.limits.segment)); p.next(); {
			reducePiece(g, &t, dst[p.lo:p.hi], src[p.lo:p.hi], op)
		}
		return nil
	})
}

func reducePiece[T any](g *Group, t *tree, dst, src []T, op func(acc, in []T)) (waiting uint64) {
	if t.parent != nobody && len(t.children) > 0 {
		dst = borrow[T](g, partial, len(src))
	}
	result, waiting := reduceUp(g, t, dst, src, op)
	if t.parent == nobody {
		settle(dst, result)
	}
	return waiting
}

// ReduceScatter combines every rank's src, and leaves in dst this rank's block of
// the result. All blocks are as long as dst.
func ReduceScatter[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	return g.run(ctx, reduceScatter, func() error {
		if err := checkOp(op); err != nil {
			return err
		}
		if err := checkEven(g, scattering, src, dst); err != nil {
			return err
		}
		reduceBlocks(g, dst, src, blocks{each: len(dst)}, op)
		return nil
	})
}

// ReduceScatterv is [ReduceScatter] with blocks of counts[rank].
func ReduceScatterv[T any](ctx context.Context, g *Group, dst, src []T, counts []int, op func(acc, in []T)) error {
	return g.run(ctx, reduceScatterv, func() error {
		if err := checkOp(op); err != nil {
			return err
		}
		if err := checkCounted(g, scattering, src, dst, counts); err != nil {
			return err
		}
		reduceBlocks(g, dst, src, g.outward.blocks(counts, 1), op)
		return nil
	})
}

func reduceBlocks[T any](g *Group, dst, src []T, b blocks, op func(acc, in []T)) {
	g.agreeOnBlocks(b)
	g.agreeOnVector(len(src), raw.SizeOf[T]())
	if g.long {
		allreducePiece(g, nil, nil, op, doubling)
		reducePairwise(g, dst, src, b, op)
		return
	}
	all := borrow[T](g, whole, len(src))
	allreducePiece(g, all, src, op, doubling)
	copy(dst, block(all, b, g.rank))
}

// reducePairwise sends each block of src straight to the rank that reduces it.
// The others' parts of this rank's block arrive in descending order, first from
// the ranks below and then from the top down, so two partial results keep order.
func reducePairwise[T any](g *Group, dst, src []T, b blocks, op func(acc, in []T)) {
	all, longest := &g.place.flat.leaders, 0
	for rank := range g.size {
		longest = max(longest, len(block(src, b, rank)))
	}
	for p := g.pieces(longest, fit[T](g.limits.segment)); p.next(); {
		acc, lower := clip(dst, p.lo, p.hi), clip(block(src, b, g.rank), p.lo, p.hi)
		upper := borrow[T](g, partial, len(acc))
		for d := 1; d < g.size; d++ {
			to, from := all.around(d), all.around(-d)
			out := clip(block(src, b, to), p.lo, p.hi)
			switch {
			case from < g.rank:
				combine(g, to, out, &operands[T]{acc, lower, from, true}, op)
				lower = acc
			case from == g.size-1:
				g.exchange(to, raw.Bytes(out), from, raw.Bytes(upper))
			default:
				combine(g, to, out, &operands[T]{upper, upper, from, true}, op)
			}
		}
		settle(acc, lower)
		if g.rank < g.size-1 && g.ok() && len(acc) > 0 {
			op(acc, upper)
		}
	}
}
