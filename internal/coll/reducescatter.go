package coll

import (
	"context"

	"github.com/weft-hpc/weft/internal/sys/raw"
)

// ReduceScatter combines every rank's src, and leaves in dst this rank's block of
// the result. All blocks are as long as dst.
func ReduceScatter[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	return g.run(ctx, reduceScatter, func() error {
		if err := beginReduction(g, op); err != nil {
			return err
		}
		if err := checkEven(g, scatterArgs, src, dst); err != nil {
			return err
		}
		g.agreeOnVector(len(src))
		g.reduceScatter(erase(op), raw.Bytes(dst), raw.Bytes(src), blocks{each: len(raw.Bytes(dst))})
		return nil
	})
}

// ReduceScatterv is [ReduceScatter] with blocks of counts[rank].
func ReduceScatterv[T any](ctx context.Context, g *Group, dst, src []T, counts []int, op func(acc, in []T)) error {
	return g.run(ctx, reduceScatterv, func() error {
		if err := beginReduction(g, op); err != nil {
			return err
		}
		if err := checkCounted(g, scatterArgs, src, dst, counts); err != nil {
			return err
		}
		for _, count := range counts[1:] { // The first follows from the others and the length.
			g.agreeOn(count)
		}
		g.agreeOnVector(len(src))
		g.reduceScatter(erase(op), raw.Bytes(dst), raw.Bytes(src), g.srcOffsets.blocks(counts, raw.SizeOf[T]()))
		return nil
	})
}

func (g *Group) reduceScatter(op operator, dst, src []byte, b blocks) {
	if g.long {
		g.allreducePiece(op, nil, nil, doubling)
		g.reducePairwise(op, dst, src, b)
		return
	}
	all := g.borrow(outer, len(src))
	g.allreducePiece(op, all, src, doubling)
	copy(dst, b.of(all, g.rank))
}

// reducePairwise sends each block of src straight to the rank that reduces it. The parts
// of this rank's block arrive in descending order, first from the ranks below it and then
// from the last rank down. So one partial result for each side keeps rank order.
func (g *Group) reducePairwise(op operator, dst, src []byte, b blocks) {
	all, longest := &g.place.flat.leaders, 0
	for rank := range g.size {
		longest = max(longest, len(b.of(src, rank)))
	}
	for p := g.pieces(longest, g.wholeElements(g.cfg.Limits.Segment)); p.next(); {
		acc, lower := clip(dst, p.lo, p.hi), clip(b.of(src, g.rank), p.lo, p.hi)
		upper := g.borrow(partial, len(acc))
		for d := 1; d < g.size; d++ {
			to, from := all.around(d), all.around(-d)
			out := clip(b.of(src, to), p.lo, p.hi)
			switch {
			case from < g.rank:
				g.combine(op, to, out, &operands{acc, lower, from, true})
				lower = acc
			case from == g.size-1:
				g.exchange(to, out, from, upper)
			default:
				g.combine(op, to, out, &operands{upper, upper, from, true})
			}
		}
		copyIfDistinct(acc, lower)
		if g.rank < g.size-1 {
			g.apply(op, acc, upper)
		}
	}
}
