package pml

import "github.com/weft-hpc/weft/mtl"

// slots names the pending operations. An id is a slot's generation and its index,
// so a stale or forged one finds nothing.
type slots struct {
	all  []slot
	free uint32 // the first of a chain of free slots; len(all) if there is none
	used int
}

type slot struct {
	op        *op
	gen, next uint32
}

func (s *slots) full() bool { return int(s.free) >= len(s.all) }

func (s *slots) grow() { s.all = append(s.all, slot{next: s.free + 1}) }

// assign needs a free slot, which newOp leaves.
func (s *slots) assign(o *op, st state) {
	index := s.free
	at := &s.all[index]
	gen := (at.gen + 1) | 1 // odd, so no id is zero
	at.op, at.gen, s.free = o, gen, at.next
	o.id, o.state = mtl.ID(gen)<<32|mtl.ID(index), st
	s.used++
}

func (s *slots) release(id mtl.ID) {
	at := &s.all[uint32(id)]
	at.op, at.next, s.free = nil, s.free, uint32(id)
	s.used--
}

func (s *slots) find(id mtl.ID) *op {
	if index := uint32(id); index < uint32(len(s.all)) && s.all[index].gen == uint32(id>>32) {
		return s.all[index].op
	}
	return nil
}

// pending yields the operations. Any may be completed meanwhile.
func (s *slots) pending(yield func(*op) bool) {
	for i := range s.all {
		if o := s.all[i].op; o != nil && !yield(o) {
			return
		}
	}
}
