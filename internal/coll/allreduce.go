package coll

import (
	"context"
	"math/bits"
	"unsafe"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Allreduce combines every rank's src into every rank's dst.
func Allreduce[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	n, width := len(src), raw.SizeOf[T]()
	if op != nil && twins(dst, src) && datatype.Slice(src).Err() == nil && g.onlyDoubles(n*width) {
		return g.allreduceByDoubling(ctx, raw.Bytes(dst), raw.Bytes(src), n, width, untyped(op, n))
	}
	return g.run(ctx, allreduce, func() error {
		if err := checkReduction(dst, src, op); err != nil {
			return err
		}
		allreduceVector(g, dst, src, op)
		return nil
	})
}

// AllreduceValue is [Allreduce] of one element.
func AllreduceValue[T any](ctx context.Context, g *Group, v T, op func(acc, in []T)) (result T, err error) {
	if op != nil && datatype.Of[T]().Err() == nil && g.onlyDoubles(raw.SizeOf[T]()) {
		one := raw.Bytes(unsafe.Slice(&v, 1))
		if err = g.allreduceByDoubling(ctx, one, one, 1, len(one), untyped(op, 1)); err == nil {
			result = v
		}
		return result, err
	}
	err = g.run(ctx, allreduce, func() error {
		if err := checkOp(op); err != nil {
			return err
		}
		one := borrow[T](g, whole, 1) // v itself would escape to the heap
		one[0] = v
		if allreduceVector(g, one, one, op); g.ok() {
			result = one[0]
		}
		return nil
	})
	return result, err
}

func allreduceVector[T any](g *Group, dst, src []T, op func(acc, in []T)) {
	if g.agreeOnVector(len(src), raw.SizeOf[T]()); g.long {
		allreduceLong(g, dst, src, op)
	} else {
		allreducePiece(g, dst, src, op, doubling)
	}
}

func allreduceLong[T any](g *Group, dst, src []T, op func(acc, in []T)) {
	allreducePiece(g, nil, nil, op, doubling)
	// Folding to a power of two moves the whole vector twice more, which pairwise
	// exchange avoids at the price of a message to every rank.
	uneven := g.place.ordered == g.place.flat && bits.OnesCount(uint(g.size)) > 1
	if uneven && len(src)*raw.SizeOf[T]() > g.size*g.limits.short {
		b := blocks{each: len(src) / g.size, rest: len(src) % g.size}
		reducePairwise(g, block(dst, b, g.rank), src, b, op)
		allgatherRing(g, dst, b)
		return
	}
	for p := g.pieces(len(src), fit[T](g.limits.scratch())); p.next(); {
		allreducePiece(g, dst[p.lo:p.hi], src[p.lo:p.hi], op, halving)
	}
}

// method is how the members of a butterfly reduce.
type method bool

const (
	doubling method = false // each step swaps whole vectors
	halving  method = true  // reduce-scatter, then allgather
)

// allreducePiece reduces to the leaders, among them, and spreads the result.
func allreducePiece[T any](g *Group, dst, src []T, op func(acc, in []T), m method) {
	l := g.place.ordered
	if l.local.size == 1 {
		allreduceAmong(g, &l.butterfly, dst, src, op, m)
		return
	}
	mine, _ := reduceUp(g, &l.home, dst, src, op)
	if l.leads() {
		allreduceAmong(g, &l.butterfly, dst, mine, op, m)
	}
	g.spread(&l.home, raw.Bytes(dst))
}

func allreduceAmong[T any](g *Group, b *butterfly, dst, mine []T, op func(acc, in []T), m method) {
	if b.twin != nobody {
		if b.twin < g.rank {
			g.send(b.twin, raw.Bytes(mine))
			g.recv(b.twin, raw.Bytes(dst))
			return
		}
		combine(g, nobody, nil, &operands[T]{dst, mine, b.twin, false}, op)
		mine = dst
	}
	if m == halving {
		halve(g, b.partners, dst, mine, op)
	} else {
		g.double(raw.Bytes(dst), raw.Bytes(mine), untyped(op, len(dst)))
	}
	if b.twin != nobody {
		g.send(b.twin, raw.Bytes(dst))
	}
}

// halve gives a partner half of the vector to finish, finishes the other half
// with the partners that remain, and swaps the results.
func halve[T any](g *Group, partners []int, dst, mine []T, op func(acc, in []T)) {
	if len(partners) == 0 {
		settle(dst, mine)
		return
	}
	peer, halves := partners[0], blocks{each: len(dst) / 2, rest: len(dst) % 2}
	keep, give := 0, 1
	if peer < g.rank {
		keep, give = give, keep
	}
	kept := block(dst, halves, keep)
	combine(g, peer, block(mine, halves, give), &operands[T]{kept, block(mine, halves, keep), peer, peer < g.rank}, op)
	halve(g, partners[1:], kept, kept, op)
	g.exchange(peer, raw.Bytes(kept), peer, raw.Bytes(block(dst, halves, give)))
}
