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
	// This is Group.call without its closure, whose cost shows in the shortest reductions.
	if err := g.begin(ctx, allreduce); err != nil {
		return err
	}
	defer g.release()
	c := &g.blocking
	c.dst, c.src, c.length = raw.Bytes(dst), raw.Bytes(src), len(src)
	// Most calls repeat the last one's operation, and then the check needs no call.
	if r := c.reduction; !sameOrDisjoint(dst, src) || r == nil || op == nil || r.code != codeOf(erase(op)) || !is[*T](r.pointer) {
		if refusal := checkVectors(g, c, dst, src, op); refusal != nil {
			return g.end(allreduce, refusal)
		}
	}
	g.execute(c, erase(op))
	return g.end(allreduce, nil)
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
	g.agreeOnVector(length, g.cfg.Limits.Short)
	switch l := g.place.ordered; {
	case g.long:
		g.allreduceLong(op, dst, src)
	case l.folds():
		g.allreducePiece(op, dst, src, doubling)
	default:
		g.recursiveDoubling(op, l.butterfly.partners, dst, src)
	}
}

func (g *Group) allreduceLong(op operator, dst, src []byte) {
	g.allreducePiece(op, nil, nil, doubling)
	// Pairwise exchange takes two steps at the price of a message to every rank. It also spares
	// the fold to a power of two, which moves the whole vector twice more.
	uneven := g.place.ordered == g.place.flat && bits.OnesCount(uint(g.size)) > 1
	if g.size > 2 && g.goesDirect() || uneven && len(src) > g.size*g.cfg.Limits.Short {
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
	o, l := operands{acc: dst, mine: src}, g.place.ordered
	switch {
	case !g.foldIn(op, l, &o):
	case m == halving:
		g.recursiveHalving(op, l.butterfly.partners, o.acc, o.mine)
	default:
		g.recursiveDoubling(op, l.butterfly.partners, o.acc, o.mine)
	}
	g.foldOut(l, dst)
}

// recursiveDoubling swaps whole vectors with each partner in turn. Its steps are those of
// [Group.combine], whose calls would be a tenth of the work of the shortest reductions.
func (g *Group) recursiveDoubling(op operator, partners []int, acc, mine []byte) {
	for _, peer := range partners {
		if g.receivesIntoAcc(acc, mine, peer < g.rank) {
			g.swap(peer, mine, acc)
			g.apply(op, acc, mine)
		} else {
			theirs := g.borrow(incoming, len(acc))
			g.swap(peer, mine, theirs)
			g.merge(op, &operands{acc, mine, peer, peer < g.rank}, theirs)
		}
		mine = acc
	}
	copyIfDistinct(acc, mine)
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
	g.combine(op, nobody, datatype.Buffer{}, &operands{o.acc, o.mine, l.butterfly.other, false})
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
	g.combine(op, peer, datatype.Slice(halves.of(mine, give)), &operands{kept, halves.of(mine, keep), peer, peer < g.rank})
	g.recursiveHalving(op, partners[1:], kept, kept)
	g.exchange(peer, kept, peer, halves.of(dst, give))
}
