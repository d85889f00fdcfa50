package coll

import (
	"context"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/datatype"
)

// Bcast copies root's buf to every rank's.
func Bcast(ctx context.Context, g *Group, buf datatype.Buffer, root int) error {
	return g.call(ctx, bcast, nil, func(c *call) error { return g.checkBcast(c, buf, root) })
}

func (g *Group) checkBcast(c *call, buf datatype.Buffer, root int) error {
	if err := g.checkRoot(root); err != nil {
		return err
	}
	if err := buf.Err(); err != nil {
		return fmt.Errorf("buf: %w", err)
	}
	c.buf, c.root = buf, root
	return nil
}

func (g *Group) bcast(buf datatype.Buffer, root int) {
	g.agreeOn(root)
	g.agreeOn(buf.Size())
	g.long = g.size > 2 && buf.Size() > 2*g.cfg.Limits.Segment
	var none datatype.Buffer
	first := buf
	if g.long {
		first = none
	}
	t := g.tree(binomialTree, g.place.hosts, root)
	if t.parent != nobody {
		g.long = g.step(nobody, none, t.parent, first) // The root's choice of algorithm holds.
	}
	for _, child := range slices.Backward(t.children) {
		g.step(child.rank, first, nobody, none)
	}
	if g.long {
		g.barrier()
		g.bcastPipelined(buf, root)
	}
}

// bcastPipelined receives each piece in the step that passes the one before it on.
func (g *Group) bcastPipelined(buf datatype.Buffer, root int) {
	t := g.tree(pipelineTree, g.place.hosts, root)
	data, contiguous := buf.Bytes()
	room, other := partial, incoming // Packed pieces use the two slots in turn.
	for p := g.pieces(buf.Size(), g.cfg.Limits.Segment); p.next(); room, other = other, room {
		var piece []byte
		if contiguous {
			piece = data[p.lo:p.hi]
		} else if piece = g.borrow(room, p.hi-p.lo); g.rank == root {
			buf.PackAt(piece, p.lo)
		}
		g.addRecv(t.parent, datatype.Slice(piece))
		if g.transfer(); !contiguous && g.rank != root {
			buf.UnpackAt(piece, p.lo)
		}
		for _, child := range slices.Backward(t.children) {
			g.addSend(child.rank, datatype.Slice(piece))
		}
	}
	g.transfer()
}
