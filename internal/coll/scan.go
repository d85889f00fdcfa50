package coll

import (
	"context"

	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Scan combines into dst the src of every rank up to this one.
func Scan[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	return prefix(ctx, g, scan, dst, src, op)
}

// Exscan combines into dst the src of every rank before this one.
func Exscan[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	return prefix(ctx, g, exscan, dst, src, op)
}

func prefix[T any](ctx context.Context, g *Group, k kind, dst, src []T, op func(acc, in []T)) error {
	return g.run(ctx, k, func() error {
		if err := checkReduction(dst, src, op); err != nil {
			return err
		}
		g.agreeOnVector(len(src), raw.SizeOf[T]())
		if !g.long {
			prefixPiece(g, k, dst, src, op, false)
			return nil
		}
		prefixPiece(g, k, nil, nil, op, false)
		segment := fit[T](g.limits.segment)
		chain := len(src) >= g.size*segment // enough to fill the pipeline
		for p := g.pieces(len(src), segment); p.next(); {
			prefixPiece(g, k, dst[p.lo:p.hi], src[p.lo:p.hi], op, chain)
		}
		return nil
	})
}

func prefixPiece[T any](g *Group, k kind, dst, src []T, op func(acc, in []T), chain bool) {
	acc := dst
	if k == exscan {
		acc = borrow[T](g, partial, len(src))
	}
	if chain {
		scanChain(g, acc, src, op)
	} else {
		scanDoubling(g, acc, src, op)
	}
	if k == exscan {
		g.exchange(g.neighbor(1), raw.Bytes(acc), g.neighbor(-1), raw.Bytes(dst))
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
// messages close the circle, so that low ranks too learn of a disagreement.
func scanDoubling[T any](g *Group, acc, mine []T, op func(acc, in []T)) {
	all := &g.place.flat.leaders
	for d := 1; d < g.size; d *= 2 {
		to, from, out := all.around(d), all.around(-d), mine
		if to < g.rank {
			out = nil
		}
		if from > g.rank {
			g.exchange(to, raw.Bytes(out), from, nil)
			continue
		}
		combine(g, to, out, &operands[T]{acc, mine, from, true}, op)
		mine = acc
	}
	settle(acc, mine)
}

func scanChain[T any](g *Group, acc, mine []T, op func(acc, in []T)) {
	if g.rank == 0 {
		settle(acc, mine)
	} else {
		combine(g, nobody, nil, &operands[T]{acc, mine, g.rank - 1, true}, op)
	}
	g.send(g.neighbor(1), raw.Bytes(acc))
}
