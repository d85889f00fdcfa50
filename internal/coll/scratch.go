package coll

import (
	"unsafe"

	"github.com/weft-hpc/weft/internal/sys/raw"
)

// slot names one of the scratch buffers that can be in use together.
type slot int

const (
	incoming slot = iota // a peer's message
	partial              // a partial result
	outer                // what an outer algorithm holds while an inner one runs
	slots
)

// scratch is the memory that a group reuses from call to call.
type scratch struct {
	buffers  [slots][]byte
	branches []branch // the children in the tree of a call with a root
	sizes    []int    // of each rank's part, in a call that returns new slices

	notices, heard []notice // what this rank will send in a sparse all-to-all, and will be sent
}

// borrow returns size bytes of a slot, with any contents, aligned for any element.
func (g *Group) borrow(s slot, size int) []byte {
	if size <= len(g.buffers[s]) {
		return g.buffers[s][:size]
	}
	return g.grow(s, size)
}

// mostScratch is the most that a slot keeps. A large group needs a useful piece for each rank.
func (g *Group) mostScratch() int { return max(g.cfg.Limits.scratch(), g.size*g.cfg.Limits.Block) }

// grow allocates size bytes, and keeps them for later calls unless they are past the limit.
func (g *Group) grow(s slot, size int) []byte {
	limit := g.mostScratch()
	words := make([]uint64, (max(size, min(2*len(g.buffers[s]), limit))+7)/8)
	if size <= limit {
		g.buffers[s] = raw.Bytes(words)
	}
	return raw.Bytes(words)[:size]
}

// same reports whether two slices start at the same address.
func same[T any](a, b []T) bool { return unsafe.SliceData(a) == unsafe.SliceData(b) }

// copyIfDistinct copies src to dst unless it is there already.
func copyIfDistinct(dst, src []byte) {
	if !same(dst, src) {
		copy(dst, src)
	}
}
