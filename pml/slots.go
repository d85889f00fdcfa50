package pml

import (
	"slices"

	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/mtl"
)

// slots names the pending operations. An id holds a serial number above a slot's index, so
// one that is stale or forged finds nothing.
type slots struct {
	all    []slot
	free   uint32 // This is the first of a chain of free slots, or len(all) if there is none.
	serial uint32 // This is that of the last id. It is odd, so that no id is zero.
	used   int
	// shrinkBelow is the count of slots in use under which a burst is taken to be over.
	shrinkBelow int
}

type slot struct {
	op   *op
	next uint32 // in the chain of free slots
}

func (s *slots) full() bool { return int(s.free) >= len(s.all) }

// reserve sees that there is a free slot.
func (s *slots) reserve() {
	if !s.full() {
		return
	}
	if s.all = append(s.all, slot{next: s.free + 1}); len(s.all) > pool.MaxRecords {
		s.shrinkBelow = len(s.all) / 8
	}
}

// assign makes o pending. It needs a free slot.
func (s *slots) assign(o *op, st state) {
	index := s.free
	at := &s.all[index]
	s.serial = (s.serial + 1) | 1
	at.op, s.free = o, at.next
	o.id, o.state = mtl.ID(s.serial)<<32|mtl.ID(index), st
	s.used++
}

func (s *slots) release(id mtl.ID) {
	at := &s.all[uint32(id)]
	at.op, at.next, s.free = nil, s.free, uint32(id)
	s.used--
}

// shrinkAfterBurst gives back the free slots at the end, and chains the others lowest first.
func (s *slots) shrinkAfterBurst() {
	if s.used >= s.shrinkBelow {
		return
	}
	n := len(s.all)
	for n > 0 && s.all[n-1].op == nil {
		n--
	}
	s.all, s.free, s.shrinkBelow = slices.Clone(s.all[:n]), uint32(n), 0
	for i := n - 1; i >= 0; i-- {
		if s.all[i].op == nil {
			s.all[i].next, s.free = s.free, uint32(i)
		}
	}
	if n > pool.MaxRecords {
		s.shrinkBelow = (s.used + 7) / 8
	}
}

// find returns the pending operation with an id, or nil.
func (s *slots) find(id mtl.ID) *op {
	if index := uint32(id); index < uint32(len(s.all)) {
		if o := s.all[index].op; o != nil && o.id == id {
			return o
		}
	}
	return nil
}

// pending yields the operations. Any of them may be completed meanwhile.
func (s *slots) pending(yield func(*op) bool) {
	for i := 0; i < len(s.all); i++ {
		if o := s.all[i].op; o != nil && !yield(o) {
			return
		}
	}
}
