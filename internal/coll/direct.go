package coll

import "github.com/weft-hpc/weft/datatype"

// The algorithms in this file send each part straight to the rank that needs it, all at once.

// parts is a buffer for each rank: either a list of them, or the blocks of one slice.
type parts struct {
	list   []datatype.Buffer
	bytes  []byte
	blocks blocks
}

func (b blocks) over(s []byte) parts { return parts{bytes: s, blocks: b} }

func (p *parts) of(rank int) datatype.Buffer {
	if p.list != nil {
		return p.list[rank]
	}
	return datatype.Slice(p.blocks.of(p.bytes, rank))
}

// goesDirect reports whether blocks of any length go straight to their ranks, with no first pass
// in which the ranks agree. Where ranks share hosts, relaying saves messages between those.
func (g *Group) goesDirect() bool {
	return g.size <= g.cfg.Limits.Direct && g.place.ordered == g.place.flat
}

func (g *Group) gatherDirect(all parts, own datatype.Buffer, root int) {
	if g.rank != root {
		g.step(root, own, nobody, datatype.Buffer{})
		return
	}
	CopyBuffer(all.of(root), own)
	for d := 1; d < g.size; d++ {
		from := (root + d) % g.size
		g.addRecv(from, all.of(from))
		g.transferIfFull()
	}
	g.transfer()
}

func (g *Group) scatterDirect(own datatype.Buffer, all parts, root int) {
	if g.rank != root {
		g.step(nobody, datatype.Buffer{}, root, own)
		return
	}
	for d := 1; d < g.size; d++ {
		to := (root + d) % g.size
		g.addSend(to, all.of(to))
		g.transferIfFull()
	}
	g.transfer()
	CopyBuffer(own, all.of(root))
}

// allgatherDirect sends this rank's part of all to every other.
func (g *Group) allgatherDirect(all parts) {
	t, own := &g.place.flat.leaders, all.of(g.rank)
	for d := 1; d < g.size; d++ {
		g.addSend(t.around(d), own)
		g.addRecv(t.around(-d), all.of(t.around(-d)))
		g.transferIfFull()
	}
	g.transfer()
}

func (g *Group) alltoallDirect(dst, src parts) {
	t := &g.place.flat.leaders
	CopyBuffer(dst.of(g.rank), src.of(g.rank))
	for d := 1; d < g.size; d++ {
		to, from := t.around(d), t.around(-d)
		g.addSend(to, src.of(to))
		g.addRecv(from, dst.of(from))
		g.transferIfFull()
	}
	g.transfer()
}

// CopyBuffer copies src to dst, which has the same size, unless it is there already.
func CopyBuffer(dst, src datatype.Buffer) {
	out, srcContiguous := src.Bytes()
	in, dstContiguous := dst.Bytes()
	switch {
	case dst == src:
	case srcContiguous && dstContiguous:
		copyIfDistinct(in, out)
	case srcContiguous:
		dst.UnpackAt(out, 0)
	case dstContiguous:
		src.PackAt(in, 0)
	default:
		copyInPieces(dst, src)
	}
}

// copyInPieces is apart from CopyBuffer so that only it needs a large stack frame.
//
//go:noinline
func copyInPieces(dst, src datatype.Buffer) {
	var piece [4096]byte
	for at := 0; at < src.Size(); at += len(piece) {
		dst.UnpackAt(piece[:src.PackAt(piece[:], at)], at)
	}
}
