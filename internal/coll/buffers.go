package coll

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// The collectives in this file take one buffer for each rank, in any layout.

// Gatherw copies each rank's src into its element of root's dst.
func Gatherw(ctx context.Context, g *Group, dst []datatype.Buffer, src datatype.Buffer, root int) error {
	return g.call(ctx, gatherw, nil, func(c *call) error { return g.checkRootedBuffers(c, gatherArgs, dst, src, root) })
}

// Scatterw copies each element of root's src into that rank's dst.
func Scatterw(ctx context.Context, g *Group, dst datatype.Buffer, src []datatype.Buffer, root int) error {
	return g.call(ctx, scatterw, nil, func(c *call) error { return g.checkRootedBuffers(c, scatterArgs, src, dst, root) })
}

// Allgatherw copies each rank's src into its element of every rank's dst.
func Allgatherw(ctx context.Context, g *Group, dst []datatype.Buffer, src datatype.Buffer) error {
	return g.call(ctx, allgatherw, nil, func(c *call) error { return g.checkRootedBuffers(c, gatherArgs, dst, src, g.rank) })
}

// Alltoallw sends src[r] to rank r, and fills dst[r] from it.
func Alltoallw(ctx context.Context, g *Group, dst, src []datatype.Buffer) error {
	return g.call(ctx, alltoallw, nil, func(c *call) error { return g.checkAlltoallw(c, dst, src) })
}

// checkRootedBuffers accepts a buffer of this rank's own and, on the root, one for each rank.
func (g *Group) checkRootedBuffers(c *call, n argNames, all []datatype.Buffer, own datatype.Buffer, root int) error {
	if err := g.checkRoot(root); err != nil {
		return err
	}
	if err := own.Err(); err != nil {
		return fmt.Errorf("%s: %w", n.own, err)
	}
	if c.buf, c.root = own, root; g.rank != root {
		return nil
	}
	if err := checkBuffers(n.all, all, g.size, "ranks"); err != nil {
		return err
	}
	if all[root].Size() != own.Size() {
		return errs.Invalid("%s has %d bytes, but %s[%d], which is this rank's, has %d", n.own, own.Size(), n.all, root, all[root].Size())
	}
	for rank, b := range all {
		if overlap(b, own) && (rank != root || !startTogether(b, own)) {
			return errs.Invalid("%s overlaps %s[%d]; it must be this rank's buffer of %[2]s or share nothing with it", n.own, n.all, rank)
		}
	}
	c.buffers = append(c.buffers, all...)
	return nil
}

func (g *Group) checkAlltoallw(c *call, dst, src []datatype.Buffer) error {
	if err := c.setBuffers(dst, g.size, src, g.size, "ranks"); err != nil {
		return err
	}
	if in, out := dst[g.rank].Size(), src[g.rank].Size(); in != out {
		return errs.Invalid("dst[%d] has %d bytes, but src[%[1]d], which this rank sends itself, has %[3]d", g.rank, in, out)
	}
	for rank := range dst {
		if overlap(dst[rank], src[rank]) && (rank != g.rank || !startTogether(dst[rank], src[rank])) {
			return errs.Invalid("dst[%d] and src[%[1]d] overlap; they must share nothing", rank)
		}
	}
	return nil
}

// setBuffers accepts two lists of the given lengths, and copies them into the record.
func (c *call) setBuffers(dst []datatype.Buffer, nDst int, src []datatype.Buffer, nSrc int, whose string) error {
	if err := checkBuffers("dst", dst, nDst, whose); err != nil {
		return err
	}
	if err := checkBuffers("src", src, nSrc, whose); err != nil {
		return err
	}
	c.buffers = append(append(c.buffers, dst...), src...)
	return nil
}

func checkBuffers(name string, list []datatype.Buffer, want int, whose string) error {
	if len(list) != want {
		return errs.Invalid("%s has %d buffers for %d %s", name, len(list), want, whose)
	}
	for i, b := range list {
		if err := b.Err(); err != nil {
			return fmt.Errorf("%s[%d]: %w", name, i, err)
		}
	}
	return nil
}

// overlap reports whether two buffers are the same, or are contiguous and share memory.
// To find that out for other layouts would cost as much as to send them.
func overlap(a, b datatype.Buffer) bool {
	x, xContiguous := a.Bytes()
	y, yContiguous := b.Bytes()
	return a == b && a.Size() > 0 || xContiguous && yContiguous && raw.Overlap(x, y)
}

// startTogether reports whether two buffers that overlap have the same first byte.
func startTogether(a, b datatype.Buffer) bool {
	x, _ := a.Bytes()
	y, _ := b.Bytes()
	return same(x, y)
}

// allgatherw packs short buffers, so that they can be relayed.
func (g *Group) allgatherw(c *call) {
	c.dstOffsets = append(c.dstOffsets[:0], 0)
	for rank, b := range c.buffers {
		c.dstOffsets = append(c.dstOffsets, c.dstOffsets[rank]+b.Size())
	}
	b, total := c.dstOffsets.blocks(), c.dstOffsets[g.size]
	if !g.relaysAllgather(b, total) {
		CopyBuffer(c.buffers[g.rank], c.buf)
		g.allgatherUnrelayed(parts{list: c.buffers}, total)
		return
	}
	packed := g.borrow(outer, total)
	c.buf.PackAt(b.of(packed, g.rank), 0)
	if g.allgatherRelayed(packed, b); g.ok() {
		for rank, buf := range c.buffers {
			buf.UnpackAt(b.of(packed, rank), 0)
		}
	}
}
