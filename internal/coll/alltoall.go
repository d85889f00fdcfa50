package coll

import (
	"context"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// maxDirectAlltoall is the largest group in which relaying an all-to-all saves too few
// messages to pay for its copies.
const maxDirectAlltoall = 7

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
	if g.size > maxDirectAlltoall {
		if g.long = g.tooLongToRelay(len(src), g.cfg.Limits.Bruck); !g.long {
			g.alltoallBruck(dst, src, b)
			return
		}
		if g.disseminate(&g.place.flat.leaders); !g.ok() {
			return
		}
	}
	for round := range g.size {
		peer := g.pairedWith(round)
		g.swapBlocks(peer, b.of(dst, peer), b.of(src, peer))
	}
}

// pairedWith returns this rank's peer in a round of pairwise exchange. In size rounds,
// each rank is paired once with every rank, itself included.
func (g *Group) pairedWith(round int) int { return (round - g.rank + g.size) % g.size }

// swapBlocks exchanges blocks of one length with a peer; in may be out. The first piece is
// always sent, so both ranks learn of a difference and agree on whether the rest follows.
func (g *Group) swapBlocks(peer int, in, out []byte) {
	if peer == g.rank {
		copyIfDistinct(in, out)
		return
	}
	piece := g.cfg.Limits.scratch()
	for lo := 0; lo == 0 || lo < len(in) && g.ok(); lo += piece {
		sent := clip(out, lo, lo+piece)
		if same(in, out) {
			sent = append(g.borrow(partial, len(sent))[:0], sent...)
		}
		g.exchange(peer, sent, peer, clip(in, lo, lo+piece))
	}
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

func (g *Group) alltoallv(dst []byte, in blocks, src []byte, out blocks) {
	copy(in.of(dst, g.rank), out.of(src, g.rank))
	for round := range g.size {
		if peer := g.pairedWith(round); peer != g.rank {
			g.exchange(peer, out.of(src, peer), peer, in.of(dst, peer))
		}
	}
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
