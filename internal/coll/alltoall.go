package coll

import (
	"context"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Alltoall sends block r of src to rank r, and fills block r of dst from it.
func Alltoall[T any](ctx context.Context, g *Group, dst, src []T) error {
	return g.call(ctx, alltoall, nil, func(c *call) error { return checkAlltoall(g, c, dst, src) })
}

func checkAlltoall[T any](g *Group, c *call, dst, src []T) error {
	if err := checkType[T](); err != nil {
		return err
	}
	if err := checkSameOrDisjoint(dst, src); err != nil {
		return err
	}
	if len(src)%g.size != 0 {
		return errs.Invalid("src has %d elements, which %d ranks cannot share equally", len(src), g.size)
	}
	c.dst, c.src = raw.Bytes(dst), raw.Bytes(src)
	return nil
}

func (g *Group) alltoall(dst, src []byte) {
	b := blocks{each: len(src) / g.size}
	g.agreeOnBlocks(b)
	if g.size > g.cfg.Limits.Direct {
		if g.long = g.tooLongToRelay(len(src), g.cfg.Limits.Bruck); !g.long {
			g.alltoallBruck(dst, src, b)
			return
		}
		if g.disseminate(&g.place.flat.leaders); !g.ok() {
			return
		}
	}
	copyIfDistinct(b.of(dst, g.rank), b.of(src, g.rank))
	// The first piece is always sent, so every rank learns of a difference before the rest follows.
	piece := g.cfg.Limits.scratch()
	for lo := 0; lo == 0 || lo < b.each && g.ok(); lo += piece {
		g.swapPieces(dst, src, b, lo, min(lo+piece, b.each))
	}
}

// pairedWith returns this rank's peer in a round of pairwise exchange. In size rounds,
// each rank is paired once with every rank, itself included. So ranks cannot wait for each
// other in a cycle, however many rounds each of them takes in one step.
func (g *Group) pairedWith(round int) int { return (round - g.rank + g.size) % g.size }

// swapPieces exchanges the bytes lo to hi-1 of every block. If dst is src, it sends copies,
// and a step has only as many as the scratch memory holds.
func (g *Group) swapPieces(dst, src []byte, b blocks, lo, hi int) {
	inPlace, n, perStep := same(dst, src), hi-lo, maxPeers
	var copies []byte
	if inPlace {
		perStep = min(perStep, g.size, g.cfg.Limits.scratch()/max(1, n))
		copies = g.borrow(partial, perStep*n)
	}
	for round := range g.size {
		peer := g.pairedWith(round)
		if peer == g.rank {
			continue
		}
		out := b.of(src, peer)[lo:hi]
		if inPlace {
			out = append(copies[len(g.sends)*n:][:0], out...)
		}
		g.addSend(peer, datatype.Slice(out))
		g.addRecv(peer, datatype.Slice(b.of(dst, peer)[lo:hi]))
		if len(g.sends) == perStep {
			g.transfer()
		}
	}
	g.transfer()
}

// alltoallBruck moves the block for the rank i places on by one hop for each bit of i.
func (g *Group) alltoallBruck(dst, src []byte, b blocks) {
	t := &g.place.flat.leaders
	held := g.borrow(outer, len(src))
	copy(held[copy(held, src[b.start(g.rank):]):], src)
	for d := 1; d < g.size; d *= 2 {
		out := g.borrow(partial, b.start(g.size/2))[:0]
		for i := d; i < g.size; i += 2 * d {
			out = append(out, b.span(held, i, min(i+d, g.size))...)
		}
		in := g.borrow(incoming, len(out))
		g.exchange(t.around(d), out, t.around(-d), in)
		for i := d; i < g.size; i += 2 * d {
			in = in[copy(b.span(held, i, min(i+d, g.size)), in):]
		}
	}
	for i := range g.size {
		copy(b.of(dst, t.around(-i)), b.of(held, i))
	}
}

// AlltoallvInto is [Alltoall] with blocks of srcCounts[rank] and dstCounts[rank].
func AlltoallvInto[T any](ctx context.Context, g *Group, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	return g.call(ctx, alltoallvInto, nil, func(c *call) error { return checkAlltoallv(g, c, dst, dstCounts, src, srcCounts) })
}

func checkAlltoallv[T any](g *Group, c *call, dst []T, dstCounts []int, src []T, srcCounts []int) error {
	if err := checkType[T](); err != nil {
		return err
	}
	if err := g.checkCounts("dstCounts", dstCounts, "dst", len(dst)); err != nil {
		return err
	}
	if err := g.checkCounts("srcCounts", srcCounts, "src", len(src)); err != nil {
		return err
	}
	if in, out := dstCounts[g.rank], srcCounts[g.rank]; in != out {
		return errs.Invalid("dstCounts[%d] is %d, but srcCounts[%[1]d], which this rank sends itself, is %[3]d", g.rank, in, out)
	}
	if raw.Overlap(dst, src) {
		return errs.Invalid("dst and src overlap; they must share nothing")
	}
	c.dst, c.src = raw.Bytes(dst), raw.Bytes(src)
	c.dstOffsets.set(dstCounts, raw.SizeOf[T]())
	c.srcOffsets.set(srcCounts, raw.SizeOf[T]())
	return nil
}
