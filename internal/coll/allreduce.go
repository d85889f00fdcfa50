package coll

import (
	"context"
	"math/bits"
	"unsafe"
)

// Allreduce combines every rank's src into every rank's dst.
func Allreduce[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T)) error {
	// This is Group.call without its closure, whose cost shows in the shortest reductions.
	if err := g.begin(ctx, allreduce); err != nil {
		return err
	}
	return g.finish(erase(op), checkVectors(g, &g.blocking, dst, src, op))
}

// AllreduceValue is [Allreduce] of one element.
func AllreduceValue[T any](ctx context.Context, g *Group, v T, op func(acc, in []T)) (result T, err error) {
	if err := g.begin(ctx, allreduce); err != nil {
		return result, err
	}
	defer g.release()
	refusal := checkOp(g, &g.blocking, op)
	if refusal == nil {
		// The element goes through scratch memory, because v itself would escape to the heap.
		room := g.borrow(outer, g.blocking.reduction.width)
		one, element := room[:unsafe.Sizeof(v)], (*T)(unsafe.Pointer(&room[0]))
		*element = v
		g.blocking.dst, g.blocking.src, g.blocking.length = one, one, 1
		if g.execute(&g.blocking, erase(op)); g.ok() {
			result = *element
		}
	}
	return result, g.end(allreduce, refusal)
}

func (g *Group) allreduce(op operator, dst, src []byte, length int) {
	if g.agreeOnVector(length); g.long {
		g.allreduceLong(op, dst, src)
	} else {
		g.allreducePiece(op, dst, src, doubling)
	}
}

func (g *Group) allreduceLong(op operator, dst, src []byte) {
	g.allreducePiece(op, nil, nil, doubling)
	// Folding to a power of two moves the whole vector twice more, which pairwise
	// exchange avoids at the price of a message to every rank.
	uneven := g.place.ordered == g.place.flat && bits.OnesCount(uint(g.size)) > 1
	if uneven && len(src) > g.size*g.cfg.Limits.Short {
		b := evenBlocks(len(src), g.size, g.reduction.width)
		g.reducePairwise(op, b.of(dst, g.rank), src, b)
		g.spread(b.over(dst), len(dst))
		return
	}
	for p := g.pieces(len(src), g.wholeElements(g.cfg.Limits.scratch())); p.next(); {
		g.allreducePiece(op, dst[p.lo:p.hi], src[p.lo:p.hi], halving)
	}
}

// method is how the members of a butterfly reduce.
type method bool

const (
	doubling method = false // Each step swaps whole vectors.
	halving  method = true  // A reduce-scatter is followed by an allgather.
)

// allreducePiece reduces to the members of the butterfly and then among them, and passes
// the result back.
func (g *Group) allreducePiece(op operator, dst, src []byte, m method) {
	var o operands
	o.acc, o.mine = dst, src
	l := g.place.ordered
	folds := l.local.size > 1 || l.butterfly.paired
	if !folds || g.foldIn(op, l, &o) {
		if m == halving {
			g.recursiveHalving(op, l.butterfly.partners, o.acc, o.mine)
		} else {
			for _, peer := range l.butterfly.partners {
				o.from, o.before = peer, peer < g.rank
				g.combine(op, peer, o.mine, &o)
				o.mine = o.acc
			}
			copyIfDistinct(o.acc, o.mine)
		}
	}
	if folds {
		g.foldOut(l, o.acc)
	}
}

// foldIn reduces the vectors of a host to its leader, and those of a pair of leaders to
// the lower one. It reports whether this rank then takes part in the butterfly.
func (g *Group) foldIn(op operator, l *levels, o *operands) bool {
	o.mine, _ = g.reduceUp(op, &l.localTree, o.acc, o.mine)
	switch b := &l.butterfly; {
	case !l.leads() || !b.paired:
		return l.leads()
	case b.other < g.rank:
		g.send(b.other, o.mine)
		return false
	}
	g.combine(op, nobody, nil, &operands{o.acc, o.mine, l.butterfly.other, false})
	o.mine = o.acc
	return true
}

// foldOut passes the result back to the ranks that took no part in the butterfly.
func (g *Group) foldOut(l *levels, result []byte) {
	switch b := &l.butterfly; {
	case !l.leads() || !b.paired:
	case b.other < g.rank:
		g.recv(b.other, result)
	default:
		g.send(b.other, result)
	}
	g.sendDown(&l.localTree, result)
}

// recursiveHalving gives a partner half of the vector to finish, finishes the other half
// with the partners that remain, and swaps the results.
func (g *Group) recursiveHalving(op operator, partners []int, dst, mine []byte) {
	if len(partners) == 0 {
		copyIfDistinct(dst, mine)
		return
	}
	peer, halves := partners[0], evenBlocks(len(dst), 2, g.reduction.width)
	keep, give := 0, 1
	if peer < g.rank {
		keep, give = give, keep
	}
	kept := halves.of(dst, keep)
	g.combine(op, peer, halves.of(mine, give), &operands{kept, halves.of(mine, keep), peer, peer < g.rank})
	g.recursiveHalving(op, partners[1:], kept, kept)
	g.exchange(peer, kept, peer, halves.of(dst, give))
}
