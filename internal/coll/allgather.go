package coll

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Allgather joins every rank's src in every rank's dst.
func Allgather[T any](ctx context.Context, g *Group, dst, src []T) error {
	return g.call(ctx, allgather, nil, func(c *call) error { return checkAllgather(g, c, dst, src, nil) })
}

// AllgathervInto is [Allgather] with blocks of counts[rank].
func AllgathervInto[T any](ctx context.Context, g *Group, dst, mine []T, counts []int) error {
	return g.call(ctx, allgathervInto, nil, func(c *call) error { return checkAllgather(g, c, dst, mine, counts) })
}

func checkAllgather[T any](g *Group, c *call, dst, src []T, counts []int) error {
	if err := checkType[T](); err != nil {
		return err
	}
	if c.dst, c.src = raw.Bytes(dst), raw.Bytes(src); c.kind == allgathervInto {
		return checkCounted(g, gathervArgs, dst, src, counts, &c.dstOffsets)
	}
	return checkEven(g, gatherArgs, dst, src)
}

func (g *Group) allgather(all, own []byte, b blocks) {
	copyIfDistinct(b.of(all, g.rank), own)
	if g.relaysAllgather(b, len(all)) {
		g.allgatherRelayed(all, b)
	} else {
		g.allgatherUnrelayed(b.over(all), len(all))
	}
}

// relaysAllgather has the ranks agree on blocks of total bytes, and chooses the algorithm for them.
func (g *Group) relaysAllgather(b blocks, total int) bool {
	g.agreeOnBlocks(b)
	g.long = !g.goesDirect() && g.tooLongToRelay(total, g.cfg.Limits.Block)
	return !g.goesDirect() && !g.long
}

// allgatherRelayed gathers to the leaders and then among them, and passes the result back.
func (g *Group) allgatherRelayed(all []byte, b blocks) {
	l := g.place.ordered
	for _, child := range l.localTree.children {
		g.addRecv(child.rank, datatype.Slice(b.span(all, child.lo, child.hi)))
	}
	g.transfer()
	if l.leads() {
		g.allgatherBruck(&l.leaders, all, b)
	} else {
		g.send(l.localTree.parent, b.span(all, l.localTree.lo, l.localTree.hi))
	}
	g.sendDown(&l.localTree, all)
}

// allgatherBruck doubles what each member holds at every step. It works on a copy
// that is rotated to begin with this member's blocks, so each message is one run.
func (g *Group) allgatherBruck(t *team, all []byte, b blocks) {
	origin := b.start(t.start(t.me))
	upTo := func(members int) int {
		if i := t.me + members; i > t.size {
			return len(all) - origin + b.start(t.start(i-t.size))
		}
		return b.start(t.start(t.me+members)) - origin
	}
	rotated := g.borrow(partial, len(all))
	copy(rotated[:upTo(1)], all[origin:])
	for d := 1; d < t.size; d *= 2 {
		n := min(d, t.size-d)
		g.exchange(t.around(-d), rotated[:upTo(n)], t.around(d), rotated[upTo(d):upTo(d+n)])
	}
	copy(all, rotated[copy(all[origin:], rotated):])
}

func (g *Group) allgatherUnrelayed(all parts, total int) {
	if g.goesDirect() {
		g.allgatherDirect(all)
		return
	}
	g.allgatherRelayed(nil, blocks{})
	g.spread(all, total)
}

// spread gives every rank the part of all that each has, once they have agreed. Sending it
// straight to all takes one step. But then it enters a host once for each rank there, and in
// a ring only once, which counts for more when the parts are long.
func (g *Group) spread(all parts, total int) {
	if g.place.ordered != g.place.flat && total > g.size*g.cfg.Limits.Segment {
		g.allgatherRing(all)
	} else if g.ok() {
		g.allgatherDirect(all)
	}
}

func (g *Group) allgatherRing(all parts) {
	t := &g.place.flat.leaders
	for d := 1; d < g.size && g.ok(); d++ {
		g.step(t.around(1), all.of(t.around(1-d)), t.around(-1), all.of(t.around(-d)))
	}
}
