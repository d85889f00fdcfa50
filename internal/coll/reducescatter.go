package coll

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// ReduceScatter combines every rank's src, and leaves in dst this rank's block of
// the result. All blocks are as long as dst.
func ReduceScatter[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	return g.call(ctx, reduceScatter, erase(op), func(c *call) error { return checkReduceScatter(g, c, dst, src, op) })
}

// ReduceScatterv is [ReduceScatter] with blocks of counts[rank].
func ReduceScatterv[T any](ctx context.Context, g *Group, dst, src []T, counts []int, op func(acc, in []T)) error {
	return g.call(ctx, reduceScatterv, erase(op), func(c *call) error { return checkReduceScatterv(g, c, dst, src, counts, op) })
}

func checkReduceScatter[T any](g *Group, c *call, dst, src []T, op func(acc, in []T)) error {
	if err := checkOp(g, c, op); err != nil {
		return err
	}
	c.dst, c.src, c.length = raw.Bytes(dst), raw.Bytes(src), len(src)
	return checkEven(g, scatterArgs, src, dst)
}

func checkReduceScatterv[T any](g *Group, c *call, dst, src []T, counts []int, op func(acc, in []T)) error {
	if err := checkOp(g, c, op); err != nil {
		return err
	}
	c.dst, c.src, c.length = raw.Bytes(dst), raw.Bytes(src), len(src)
	return checkCounted(g, scatterArgs, src, dst, counts, &c.srcOffsets)
}

func (g *Group) reduceScatter(op operator, dst, src []byte, length int, b blocks) {
	for rank := 2; rank < len(b.starts); rank++ { // The first block follows from the others and the length.
		g.agreeOn((b.starts[rank] - b.starts[rank-1]) / g.reduction.width)
	}
	if g.goesDirect() && g.size > 1 {
		g.agreeOn(length)
		g.reducePairwise(op, dst, src, b)
		return
	}
	if g.agreeOnVector(length, g.cfg.Limits.Short); g.long {
		g.allreducePiece(op, nil, nil, doubling)
		g.reducePairwise(op, dst, src, b)
		return
	}
	all := g.borrow(outer, len(src))
	g.allreducePiece(op, all, src, doubling)
	copy(dst, b.of(all, g.rank))
}

// reducePairwise sends each block of src straight to the rank that reduces it, a piece at a time.
// The first piece is always sent, so every rank learns of a difference before the rest follows.
func (g *Group) reducePairwise(op operator, dst, src []byte, b blocks) {
	all, longest := &g.place.flat.leaders, 1
	for rank := range g.size {
		longest = max(longest, len(b.of(src, rank)))
	}
	for p := g.pieces(longest, g.wholeElements(min(g.cfg.Limits.Segment, g.mostScratch()/g.size))); p.next(); {
		f := g.newFolding(clip(dst, p.lo, p.hi), clip(b.of(src, g.rank), p.lo, p.hi))
		for d := 1; d < g.size; d++ {
			to, from := all.around(d), all.around(-d)
			g.addSend(to, datatype.Slice(clip(b.of(src, to), p.lo, p.hi)))
			g.addRecv(from, datatype.Slice(f.room(from)))
			g.transferIfFull()
		}
		g.transfer()
		f.reduce(op)
	}
}
