//go:build cgo

package fabric

import (
	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/container/list"
)

// slot is the buffer of one tagged receive.
type slot struct {
	buffer
	pool    *slotPool
	node    list.Node[slot] // in pool.posted
	receive *receive        // nil for a catch-all, and once canceled
}

// slotPool makes slots as they are needed, up to a limit.
type slotPool struct {
	matcher *matcher
	limit   int
	free    []*slot

	posted list.List[slot] // those with the provider and not canceled
	active int             // the length of posted
	busy   int             // all with the provider, canceled or not
}

// post posts a tagged receive. It returns nil if there is no slot or no room.
func (p *slotPool) post(from ofi.Addr, tag, ignore uint64) *slot {
	e := p.matcher.e
	if p.busy == p.limit || e.broken != nil {
		return nil
	}
	if len(p.free) == 0 {
		s := &slot{pool: p}
		var err error
		if s.buffer, err = e.dev.newBuffer(s); err != nil {
			if p.busy == 0 { // otherwise one will come back
				e.failAll(err)
			}
			return nil
		}
		p.free = append(p.free, s)
	}
	s := p.free[len(p.free)-1]
	taken, err := e.dev.RecvTagged(s.bytes, s.region, from, e.dev.shortTag(tag), e.dev.shortTag(ignore), s.op)
	if err != nil {
		e.failAll(err)
	}
	if !taken {
		return nil
	}
	p.free = p.free[:len(p.free)-1]
	p.posted.Push(&s.node, s)
	p.active++
	p.busy++
	return s
}

// cancel withdraws the slot's receive. An envelope may land in it all the same, and is
// then treated like one that a catch-all took.
func (s *slot) cancel() {
	s.release()
	if e := s.pool.matcher.e; e.broken == nil {
		e.dev.Cancel(s.op)
	}
}

// release takes the slot off the posted list, and separates it from its receive.
func (s *slot) release() {
	if s.node.Owner != nil {
		s.pool.posted.Remove(&s.node)
		s.pool.active--
	}
	if s.receive != nil {
		s.receive.slot, s.receive = nil, nil
	}
}

// complete treats a failed receive as an empty frame, which the mesh ignores. If a peer's
// frame was lost with it, the mesh finds that out by counting.
func (s *slot) complete(c ofi.Completion) {
	p, r := s.pool, s.receive
	s.release()
	var frame []byte
	if c.Code == 0 && c.Len <= len(s.bytes) {
		frame = s.bytes[:c.Len]
	}
	if !p.matcher.e.closing {
		p.matcher.deliver(frame, r)
	}
	p.busy--
	p.free = append(p.free, s)
}
