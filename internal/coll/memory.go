package coll

import (
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/internal/sys/raw"
)

// slot names one of the scratch buffers that can be in use together.
type slot int

const (
	incoming slot = iota // a peer's message
	partial              // a result on its way
	whole                // what an outer algorithm holds while an inner one runs
	slots
)

// scratch is the memory that a group reuses from call to call.
type scratch struct {
	words           [slots][]uint64 // words, so that any element is aligned
	registers       [2]register
	inward, outward tally    // for dst and src
	branches        []branch // behind the tree of a call with a root
}

// borrow returns n elements of a slot, with any contents. T holds no pointers.
func borrow[T any](g *Group, s slot, n int) []T {
	size := n * raw.SizeOf[T]()
	if size == 0 || size > g.limits.scratch() {
		return make([]T, n)
	}
	if words := (size + 7) / 8; words > len(g.words[s]) {
		g.words[s] = make([]uint64, max(words, min(2*len(g.words[s]), g.limits.scratch()/8)))
	}
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(g.words[s]))), n)
}

// fit returns how many elements make up a piece of about size bytes: at least one.
func fit[T any](size int) int { return max(1, size/max(1, raw.SizeOf[T]())) }

// same reports whether two slices of one length are the same memory.
func same[T any](a, b []T) bool { return unsafe.SliceData(a) == unsafe.SliceData(b) }

// settle copies src to dst unless it is there already.
func settle[T any](dst, src []T) {
	if !same(dst, src) {
		copy(dst, src)
	}
}

// clip returns the part of s[lo:hi] that exists.
func clip[T any](s []T, lo, hi int) []T { return s[min(lo, len(s)):min(hi, len(s))] }

// cutter steps through the pieces of a buffer, while all is well. It is no
// iterator function, because those allocate wherever they are not inlined.
type cutter struct {
	call    *call
	n, size int
	lo, hi  int // the bounds of the piece
}

func (c *call) pieces(n, size int) cutter { return cutter{call: c, n: n, size: size} }

func (p *cutter) next() bool {
	p.lo, p.hi = p.hi, min(p.hi+p.size, p.n)
	return p.lo < p.n && p.call.ok()
}

// blocks divides a buffer among the ranks, in rank order.
type blocks struct {
	each, rest int   // every block has each, and the first rest have one more,
	starts     []int // unless this lists where they start, and the last one ends
}

func (b blocks) start(rank int) int {
	if b.starts != nil {
		return b.starts[rank]
	}
	return rank*b.each + min(rank, b.rest)
}

// span returns the blocks of ranks lo to hi-1.
func span[T any](s []T, b blocks, lo, hi int) []T { return s[b.start(lo):b.start(hi)] }

func block[T any](s []T, b blocks, rank int) []T { return span(s, b, rank, rank+1) }

// tally is the memory behind the blocks of a call with counts.
type tally []int

// blocks returns blocks of counts[rank]*unit, valid until it is next called.
func (t *tally) blocks(counts []int, unit int) blocks {
	starts := append(slices.Grow((*t)[:0], len(counts)+1), 0)
	for rank, n := range counts {
		starts = append(starts, starts[rank]+n*unit)
	}
	*t = starts
	return blocks{starts: starts}
}

// agreeOnBlocks adds every block's length to what the ranks must agree on.
func (g *Group) agreeOnBlocks(b blocks) {
	g.agreeOn(b.each)
	for _, start := range b.starts {
		g.agreeOn(start)
	}
}

// tooLongToRelay reports whether blocks of total bytes should each go straight
// to where they are needed, given the most that is worth relaying for one rank.
func (g *Group) tooLongToRelay(total, each int) bool {
	return total > min(g.size*each, g.limits.scratch())
}
