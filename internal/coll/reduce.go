package coll

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
)

// Reduce combines every rank's src into root's dst.
func Reduce[T any](ctx context.Context, g *Group, dst, src []T, op func(acc, in []T), root int) error {
	return g.call(ctx, reduce, erase(op), func(c *call) error { return checkReduce(g, c, dst, src, op, root) })
}

func checkReduce[T any](g *Group, c *call, dst, src []T, op func(acc, in []T), root int) error {
	if err := g.checkRoot(root); err != nil {
		return err
	}
	if c.root = root; g.rank != root {
		dst = src // It passes the check, and is never written.
	}
	return checkVectors(g, c, dst, src, op)
}

func (g *Group) reduce(op operator, dst, src []byte, length, root int) {
	g.agreeOn(root)
	g.agreeOnVector(length, g.cfg.Limits.Segment)
	t := g.tree(binomialTree, g.place.ordered, root)
	if !g.long {
		g.confirm(&t, g.reducePiece(op, &t, dst, src))
		return
	}
	g.confirm(&t, g.reducePiece(op, &t, nil, nil))
	for p := g.pieces(len(src), g.wholeElements(g.cfg.Limits.Segment)); p.next(); {
		g.reducePiece(op, &t, dst[p.lo:p.hi], src[p.lo:p.hi])
	}
}

func (g *Group) reducePiece(op operator, t *tree, dst, src []byte) (waiting uint64) {
	if t.parent != nobody && len(t.children) > 0 {
		dst = g.borrow(partial, len(src))
	}
	result, waiting := g.reduceUp(op, t, dst, src)
	if t.parent == nobody {
		copyIfDistinct(dst, result)
	}
	return waiting
}

// reduceUp combines mine with the results of t's children and passes that to its
// parent. It returns the result, which is acc, or mine at a leaf. It also returns a bit
// for each child that waits for [Group.confirm].
func (g *Group) reduceUp(op operator, t *tree, acc, mine []byte) (result []byte, waiting uint64) {
	atOnce := max(1, g.cfg.Limits.scratch()/max(1, len(mine)))
	for i := 0; i < len(t.children); i += atOnce {
		waiting |= g.combineChildren(op, t.children[i:min(i+atOnce, len(t.children))], acc, mine) << i
		mine = acc
	}
	if t.parent != nobody {
		g.send(t.parent, mine)
	}
	return mine, waiting
}

// combineChildren receives from some children in one step, and combines their results in order.
func (g *Group) combineChildren(op operator, children []branch, acc, mine []byte) (waiting uint64) {
	firstIntoAcc := g.receivesIntoAcc(acc, mine, children[0].rank < g.rank)
	room := blocks{each: len(acc)}
	theirs := g.borrow(incoming, room.start(len(children)))
	for i, child := range children {
		if i == 0 && firstIntoAcc {
			g.addRecv(child.rank, datatype.Slice(acc))
		} else {
			g.addRecv(child.rank, datatype.Slice(room.of(theirs, i)))
		}
	}
	waiting = g.transfer()
	for i, child := range children {
		if i == 0 && firstIntoAcc {
			g.apply(op, acc, mine)
		} else {
			g.merge(op, &operands{acc, mine, child.rank, child.rank < g.rank}, room.of(theirs, i))
		}
		mine = acc
	}
	return waiting
}
