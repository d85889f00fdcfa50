package coll

import "slices"

// blocks divides the bytes of a buffer among the ranks, in rank order. If starts is nil,
// every block has each bytes, and each of the first few has one element more.
type blocks struct {
	each   int
	longer int   // how many blocks have one element more
	width  int   // the size of that element
	starts []int // where each block starts, and where the last one ends
}

// evenBlocks divides size bytes into count blocks of whole elements, as evenly as it can.
func evenBlocks(size, count, width int) blocks {
	return blocks{each: size / width / count * width, longer: size / width % count, width: width}
}

func (b blocks) start(rank int) int {
	if b.starts != nil {
		return b.starts[rank]
	}
	return rank*b.each + min(rank, b.longer)*b.width
}

// span returns the blocks of ranks lo to hi-1.
func (b blocks) span(s []byte, lo, hi int) []byte { return s[b.start(lo):b.start(hi)] }

// of returns the block of one rank.
func (b blocks) of(s []byte, rank int) []byte { return b.span(s, rank, rank+1) }

// offsets is where each block of a call with counts starts, and where the last one ends.
type offsets []int

// set makes blocks of counts[rank]*width bytes.
func (o *offsets) set(counts []int, width int) {
	starts := append(slices.Grow((*o)[:0], len(counts)+1), 0)
	for rank, n := range counts {
		starts = append(starts, starts[rank]+n*width)
	}
	*o = starts
}

func (o *offsets) blocks() blocks { return blocks{starts: *o} }

// agreeOnBlocks adds every block's size to what the ranks must agree on.
func (g *Group) agreeOnBlocks(b blocks) {
	g.agreeOn(b.each)
	for i := 1; i < len(b.starts); i++ {
		g.agreeOn(b.starts[i] - b.starts[i-1])
	}
}

// tooLongToRelay reports whether blocks of total bytes should each go straight
// to where they are needed, given the most that is worth relaying for one rank.
func (g *Group) tooLongToRelay(total, each int) bool {
	return total > min(g.size*each, g.cfg.Limits.scratch())
}

// clip returns the part of s[lo:hi] that exists.
func clip(s []byte, lo, hi int) []byte { return s[min(lo, len(s)):min(hi, len(s))] }

// pieceCursor steps through the pieces of a buffer, and stops early if the call fails. It
// is no iterator function, because those allocate wherever they are not inlined.
type pieceCursor struct {
	execution   *execution
	total, size int
	lo, hi      int // the bounds of the current piece
}

func (e *execution) pieces(total, size int) pieceCursor {
	return pieceCursor{execution: e, total: total, size: size}
}

func (p *pieceCursor) next() bool {
	p.lo, p.hi = p.hi, min(p.hi+p.size, p.total)
	return p.lo < p.total && p.execution.ok()
}
