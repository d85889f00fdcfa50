package coll

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
)

// Scan combines into dst the src of every rank up to this one.
func Scan[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	return g.call(ctx, scan, erase(op), func(c *call) error { return checkVectors(g, c, dst, src, op) })
}

// Exscan combines into dst the src of every rank before this one.
func Exscan[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	return g.call(ctx, exscan, erase(op), func(c *call) error { return checkVectors(g, c, dst, src, op) })
}

func (g *Group) scan(op operator, k kind, dst, src []byte, length int) {
	if g.agreeOnVector(length, g.cfg.Limits.Segment); !g.long {
		g.scanPiece(op, k, dst, src, false)
		return
	}
	g.scanPiece(op, k, nil, nil, false)
	segment := g.wholeElements(g.cfg.Limits.Segment)
	chain := len(src) >= g.size*segment // There are enough pieces to fill the pipeline.
	for p := g.pieces(len(src), segment); p.next(); {
		g.scanPiece(op, k, dst[p.lo:p.hi], src[p.lo:p.hi], chain)
	}
}

func (g *Group) scanPiece(op operator, k kind, dst, src []byte, chain bool) {
	acc := dst
	if k == exscan {
		acc = g.borrow(partial, len(src))
	}
	if chain {
		g.scanChain(op, acc, src)
	} else {
		g.scanDoubling(op, acc, src)
	}
	if k == exscan {
		g.exchange(g.neighbor(1), acc, g.neighbor(-1), dst)
	}
}

// neighbor returns the rank d away from this one, or nobody.
func (g *Group) neighbor(d int) int {
	if rank := g.rank + d; 0 <= rank && rank < g.size {
		return rank
	}
	return nobody
}

// scanDoubling doubles the run of ranks that acc covers at each step. Empty
// messages go from the last ranks to the first, so that low ranks too learn of a disagreement.
func (g *Group) scanDoubling(op operator, acc, mine []byte) {
	all := &g.place.flat.leaders
	for d := 1; d < g.size; d *= 2 {
		to, from, out := all.around(d), all.around(-d), mine
		if to < g.rank {
			out = nil
		}
		if from > g.rank {
			g.exchange(to, out, from, nil)
			continue
		}
		g.combine(op, to, datatype.Slice(out), &operands{acc, mine, from, true})
		mine = acc
	}
	copyIfDistinct(acc, mine)
}

// scanChain passes the result from each rank to the next.
func (g *Group) scanChain(op operator, acc, mine []byte) {
	if g.rank == 0 {
		copyIfDistinct(acc, mine)
	} else {
		g.combine(op, nobody, datatype.Buffer{}, &operands{acc, mine, g.rank - 1, true})
	}
	g.send(g.neighbor(1), acc)
}
