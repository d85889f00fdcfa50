package coll

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
	"github.com/weft-hpc/weft/pml"
)

// Pattern is whom a rank receives from and sends to in each exchange of a neighborhood. A
// rank's nth send to another meets that one's nth receive from it.
type Pattern struct {
	From, To []int
	// Opposite says that the lists hold pairs of opposite sides. The second of each pair is then
	// sent first, so that it meets the first even where both sides are one rank.
	Opposite bool
}

// Neighborhood returns a duplicate of g that can run [Exchange]. If one rank's sends to another
// are not as many as that one's receives from it, every rank gets an error, and g stays usable.
func Neighborhood(ctx context.Context, g *Group, p Pattern) (child *Group, err error) {
	err = g.run(ctx, neighborhood, func() error {
		from, err := g.countEdges("from", p.From)
		if err != nil {
			return err
		}
		to, err := g.countEdges("to", p.To)
		if err != nil {
			return err
		}
		if err := g.agreeOnEdges(from, to); err != nil {
			return err
		}
		if child, err = g.duplicate(); child != nil {
			child.comm.Follow(g.comm)
			child.pattern = &Pattern{slices.Clone(p.From), slices.Clone(p.To), p.Opposite}
		}
		return err
	})
	return child, err
}

// countEdges returns how often a list names each rank.
func (g *Group) countEdges(name string, ranks []int) (map[int]int, error) {
	counts := map[int]int{}
	for i, rank := range ranks {
		if err := g.checkPeer(fmt.Sprintf("%s[%d]", name, i), rank); err != nil {
			return nil, err
		}
		counts[rank]++
	}
	delete(counts, pml.ProcNull)
	return counts, nil
}

// unevenEdge is two ranks that count their messages differently. The zero value is none.
type unevenEdge struct{ from, to, sends, receives int }

func keepFirstUneven(acc, in []unevenEdge) {
	if acc[0] == (unevenEdge{}) {
		acc[0] = in[0]
	}
}

// agreeOnEdges gives every rank the same error, if there is one.
func (g *Group) agreeOnEdges(from, to map[int]int) error {
	var notices []notice
	for rank, count := range to {
		notices = append(notices, notice{int32(g.rank), int32(rank), count})
	}
	sends := map[int]int{}
	for _, n := range g.route(notices) {
		sends[int(n.from)] = n.size
	}
	found := make([]unevenEdge, 1)
	for _, rank := range slices.Concat(slices.Sorted(maps.Keys(sends)), slices.Sorted(maps.Keys(from))) {
		if sends[rank] != from[rank] {
			keepFirstUneven(found, []unevenEdge{{rank, g.rank, sends[rank], from[rank]}})
		}
	}
	if err := checkOp(g, &g.blocking, keepFirstUneven); err != nil {
		return err
	}
	g.agreeOnReduction(g.blocking.reduction)
	g.allreducePiece(erase(keepFirstUneven), raw.Bytes(found), raw.Bytes(found), doubling)
	if e := found[0]; g.ok() && e != (unevenEdge{}) {
		return errs.Invalid("rank %d names rank %d in to %d time(s), but rank %[2]d names rank %[1]d in from %[4]d time(s); they must be equal",
			e.from, e.to, e.sends, e.receives)
	}
	return nil
}

// Exchange sends src[i] to the pattern's To[i], and fills dst[i] from its From[i].
func Exchange(ctx context.Context, g *Group, dst, src []datatype.Buffer) error {
	return g.call(ctx, neighborExchange, nil, func(c *call) error { return g.checkExchange(c, dst, src) })
}

func (g *Group) checkExchange(c *call, dst, src []datatype.Buffer) error {
	p := g.pattern
	if err := c.setBuffers(dst, len(p.From), src, len(p.To), "neighbors"); err != nil {
		return err
	}
	for i := range min(len(dst), len(src)) {
		if p.From[i] != pml.ProcNull && p.To[i] != pml.ProcNull && overlap(dst[i], src[i]) {
			return errs.Invalid("dst[%d] and src[%[1]d] overlap; they must share nothing", i)
		}
	}
	return nil
}

// beginExchange starts the messages of a nonblocking exchange, for which the group is free. It
// is one step, so no goroutine is needed before the wait.
func (g *Group) beginExchange(q *queuedCall) {
	g.open(&q.task, q.kind, q.number)
	g.listExchange(q.buffers)
	g.startTransfer()
}

func (g *Group) neighborExchange(buffers []datatype.Buffer) {
	if !g.started {
		g.listExchange(buffers)
	}
	idle := len(g.sends)+len(g.recvs) == 0
	if g.transfer(); !idle {
		return
	}
	if err := g.checkOpen(g.ctx); err != nil {
		g.fail(err, difference{})
	}
}

func (g *Group) listExchange(buffers []datatype.Buffer) {
	p := g.pattern
	dst, src := buffers[:len(p.From)], buffers[len(p.From):]
	for i := range p.To {
		if p.Opposite {
			i ^= 1
		}
		if p.To[i] != pml.ProcNull {
			g.addSend(p.To[i], src[i])
		}
	}
	for i, from := range p.From {
		if from != pml.ProcNull {
			g.addRecv(from, dst[i])
		}
	}
}
