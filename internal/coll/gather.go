package coll

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Gather joins every rank's src in root's dst.
func Gather[T any](ctx context.Context, g *Group, dst, src []T, root int) error {
	return g.call(ctx, gather, nil, func(c *call) error { return checkGather(g, c, dst, src, nil, root) })
}

// GathervInto is [Gather] with blocks of counts[rank].
func GathervInto[T any](ctx context.Context, g *Group, dst, mine []T, counts []int, root int) error {
	return g.call(ctx, gathervInto, nil, func(c *call) error { return checkGather(g, c, dst, mine, counts, root) })
}

// Scatter copies a block of root's src into each rank's dst.
func Scatter[T any](ctx context.Context, g *Group, dst, src []T, root int) error {
	return g.call(ctx, scatter, nil, func(c *call) error { return checkScatter(g, c, dst, src, nil, root) })
}

// ScattervInto is [Scatter] with blocks of counts[rank].
func ScattervInto[T any](ctx context.Context, g *Group, dst, src []T, counts []int, root int) error {
	return g.call(ctx, scattervInto, nil, func(c *call) error { return checkScatter(g, c, dst, src, counts, root) })
}

func checkGather[T any](g *Group, c *call, dst, src []T, counts []int, root int) error {
	c.dst, c.src, c.root = raw.Bytes(dst), raw.Bytes(src), root
	switch err := checkRooted[T](g, root); {
	case err != nil || g.rank != root:
		return err
	case c.kind == gathervInto:
		return checkCounted(g, gathervArgs, dst, src, counts, &c.dstOffsets)
	}
	return checkEven(g, gatherArgs, dst, src)
}

func checkScatter[T any](g *Group, c *call, dst, src []T, counts []int, root int) error {
	c.dst, c.src, c.root = raw.Bytes(dst), raw.Bytes(src), root
	switch err := checkRooted[T](g, root); {
	case err != nil || g.rank != root:
		return err
	case c.kind == scattervInto:
		return checkCounted(g, scatterArgs, src, dst, counts, &c.srcOffsets)
	}
	return checkEven(g, scatterArgs, src, dst)
}

// planRelay chooses how blocks of each bytes travel to or from root. It returns the
// tree, and the bytes per rank that go along it.
func (g *Group) planRelay(each, root int) (t tree, relayed int) {
	g.long = g.tooLongToRelay(g.size*each, g.cfg.Limits.Block)
	if !g.long {
		relayed = each
	}
	return g.tree(binomialTree, g.place.ordered, root), relayed
}

// subtreeBuffer returns the memory for the blocks of t's ranks: the caller's own at the
// root and at a leaf, and scratch between them.
func (g *Group) subtreeBuffer(t *tree, all, own []byte, each int) []byte {
	switch {
	case t.parent == nobody:
		return all
	case len(t.children) == 0:
		return own[:each]
	}
	return g.borrow(partial, (t.hi-t.lo)*each)
}

// part returns the blocks of ranks lo to hi-1 among those held for t.
func (t *tree) part(held []byte, each, lo, hi int) []byte {
	return held[(lo-t.lo)*each : (hi-t.lo)*each]
}

func (g *Group) gather(all, own []byte, root int) {
	g.agreeOn(root)
	g.agreeOn(len(own))
	if g.goesDirect() || g.gatherRelayed(all, own, root) {
		g.gatherDirect(blocks{each: len(own)}.over(all), datatype.Slice(own), root)
	}
}

// gatherRelayed reports whether the blocks are too long for it, and have yet to be sent.
func (g *Group) gatherRelayed(all, own []byte, root int) (long bool) {
	t, each := g.planRelay(len(own), root)
	held := g.subtreeBuffer(&t, all, own, each)
	copyIfDistinct(t.part(held, each, g.rank, g.rank+1), own[:each])
	for _, child := range t.children {
		g.addRecv(child.rank, datatype.Slice(t.part(held, each, child.lo, child.hi)))
	}
	waiting := g.transfer()
	g.send(t.parent, held)
	g.confirm(&t, waiting)
	return g.long && g.ok()
}

func (g *Group) scatter(own, all []byte, root int) {
	g.agreeOn(root)
	g.agreeOn(len(own))
	if g.goesDirect() || g.scatterRelayed(own, all, root) {
		g.scatterDirect(datatype.Slice(own), blocks{each: len(own)}.over(all), root)
	}
}

// scatterRelayed reports whether the blocks are too long for it, and have yet to be sent.
func (g *Group) scatterRelayed(own, all []byte, root int) (long bool) {
	t, each := g.planRelay(len(own), root)
	held := g.subtreeBuffer(&t, all, own, each)
	if t.parent != nobody {
		g.long = g.recv(t.parent, held) // The root's choice of algorithm holds.
	}
	for _, child := range slices.Backward(t.children) {
		g.send(child.rank, t.part(held, each, child.lo, child.hi))
	}
	copyIfDistinct(own[:each], t.part(held, each, g.rank, g.rank+1))
	return g.long
}
