package coll

import "github.com/weft-hpc/weft/internal/coll/bracket"

// folding reduces one operand of each rank, all of which are in this rank's memory. It brackets
// the ranks of each local team of [placement.ordered], and then the results of those teams.
type folding struct {
	g         *Group
	acc, mine []byte // Mine is only read, unless it is acc.
	others    []byte // has room for an operand of each rank.
	inAcc     int    // is the rank whose operand is in acc.
}

// newFolding places the operands so that the result needs no copy, where the operation allows that.
func (g *Group) newFolding(acc, mine []byte) folding {
	f := folding{g: g, acc: acc, mine: mine, others: g.borrow(incoming, g.size*len(acc))}
	switch {
	case same(acc, mine):
		f.inAcc = g.rank
	case !g.reduction.commutes:
		f.mine = f.room(g.rank)
		copy(f.mine, mine)
	case g.rank == 0:
		f.inAcc = 1
	}
	return f
}

// room returns the memory into which a rank's operand is to be received.
func (f *folding) room(rank int) []byte {
	if rank == f.inAcc {
		return f.acc
	}
	return f.others[rank*len(f.acc):][:len(f.acc)]
}

// reduce leaves the result in acc.
func (f *folding) reduce(op operator) {
	hosts := f.g.place.ordered.leaders.size
	copyIfDistinct(f.acc, f.hosts(op, bracket.New(hosts), 0, hosts))
}

// hosts returns the result of the local teams lo to hi-1.
func (f *folding) hosts(op operator, b bracket.Bracket, lo, hi int) []byte {
	if hi-lo == 1 {
		leaders := &f.g.place.ordered.leaders
		first, size := leaders.start(lo), leaders.start(hi)-leaders.start(lo)
		return f.ranks(op, bracket.New(size), first, 0, size)
	}
	mid := b.Middle(lo, hi)
	return f.merge(op, f.hosts(op, b, lo, mid), f.hosts(op, b, mid, hi))
}

// ranks returns the result of the members lo to hi-1 of the local team that begins with first.
func (f *folding) ranks(op operator, b bracket.Bracket, first, lo, hi int) []byte {
	switch {
	case hi-lo > 1:
		mid := b.Middle(lo, hi)
		return f.merge(op, f.ranks(op, b, first, lo, mid), f.ranks(op, b, first, mid, hi))
	case first+lo == f.g.rank:
		return f.mine
	}
	return f.room(first + lo)
}

func (f *folding) merge(op operator, left, right []byte) []byte {
	if f.g.reduction.commutes && !same(left, f.acc) && (same(right, f.acc) || same(left, f.mine)) {
		left, right = right, left
	}
	f.g.apply(op, left, right)
	return left
}
