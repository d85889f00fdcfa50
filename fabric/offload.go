//go:build cgo

package fabric

import (
	"math"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/portals"
)

// These are the most tagged receives of each kind that a provider holds at once.
const (
	maxOffloaded = 256
	maxCatchAlls = 64
)

// matcher offloads matching to the provider where it can, and matches in Go otherwise.
//
// Every post is on the match lists in Go. The oldest receives are also posted to the
// provider, in order, and behind them are catch-all receives that fit any envelope. If an
// envelope lands in a receive's own slot, the provider has matched it, and no list is
// searched. Any other envelope goes to the lists, which match it or keep a compact copy.
// So unexpected envelopes do not stay in the provider, where they would be costly, and
// could be neither listed nor withdrawn.
//
// The provider's choice is right as long as it holds every receive older than the one
// that it chose. That fails only while some receive is displaced: its slot was filled, yet
// it is unanswered, because the frame was not from a peer, was out of order, came from a peer
// that has been dropped, or fits only in the bits that the provider's tags have. The lists
// then match everything.
type matcher struct {
	e       *endpoint
	handler matching.Handler
	lists   portals.Lists

	receives  map[mtl.ID]*receive // all that are unanswered
	spare     pool.Records[receive]
	queue     list.List[receive] // those not yet offloaded, oldest first
	displaced int

	receiveSlots     slotPool
	offloadedFromAny bool // the receives in receiveSlots name no source

	catchAllSlots slotPool
	catchAlls     int  // how many to keep posted
	backlog       bool // the last poll filled every catch-all, so more envelopes may wait

	filled *receive // the receive whose slot holds the frame that is being delivered
	armed  bool     // the caller may be asleep
}

// receive is an unanswered Post that stays and consumes.
type receive struct {
	matching.Match
	id     mtl.ID
	ticket matching.Ticket

	queued    list.Node[receive]
	slot      *slot // while the provider has it
	displaced bool
}

func newMatcher(e *endpoint, bound portals.Bound) *matcher {
	depth := max(2, e.dev.info.Receives/2) // the other half is for untagged receives
	catchAlls := min(maxCatchAlls, depth/2)
	m := &matcher{e: e, receives: make(map[mtl.ID]*receive), catchAlls: 1}
	m.lists.Bound = bound
	m.catchAllSlots = slotPool{matcher: m, limit: catchAlls}
	m.receiveSlots = slotPool{matcher: m, limit: min(maxOffloaded, depth-catchAlls)}
	return m
}

func (m *matcher) start(h matching.Handler) {
	m.handler = h
	m.lists.Handler = listAnswers{h, m}
}

// Post implements [matching.Transport].
func (m *matcher) Post(match matching.Match, mode matching.Mode, id mtl.ID) matching.Ticket {
	if mode != matching.Receive {
		return m.lists.Post(match, mode, id)
	}
	r := m.spare.Get()
	r.Match, r.id = match, id
	m.receives[id] = r
	m.queue.Push(&r.queued, r)
	ticket := m.lists.Post(match, mode, id)
	if r.id == id { // no unexpected envelope has answered it
		r.ticket = ticket
		m.offload()
	}
	return ticket
}

// Unlink implements [matching.Transport].
func (m *matcher) Unlink(t matching.Ticket) { m.lists.Unlink(t) }

// Unmatched implements [matching.Transport].
func (m *matcher) Unmatched(yield func(mtl.Peer, matching.Envelope) bool) { m.lists.Unmatched(yield) }

// arrive takes a peer's next envelope. chosen is the receive that the provider matched
// it to, or nil.
func (m *matcher) arrive(chosen *receive, from mtl.Peer, e matching.Envelope, payload []byte) error {
	if chosen == nil || m.displaced > 0 || !chosen.Fits(from, e.Bits) {
		return m.lists.Arrive(from, e, payload)
	}
	id, ticket := chosen.id, chosen.ticket
	m.forget(id)
	m.lists.RemovePost(ticket)
	m.handler.Matched(id, from, e, payload)
	return nil
}

// forget ends the record of a post that is about to be answered, if it has one.
func (m *matcher) forget(id mtl.ID) {
	r := m.receives[id]
	switch {
	case r == nil:
		return
	case r.slot != nil:
		r.slot.cancel()
	case r.displaced:
		m.displaced--
	case r.queued.Owner != nil:
		m.queue.Remove(&r.queued)
	}
	delete(m.receives, id)
	*r = receive{}
	m.spare.Put(r)
}

// listAnswers passes on the answers of the match lists.
type listAnswers struct {
	matching.Handler
	m *matcher
}

// Matched implements [matching.Handler].
func (a listAnswers) Matched(id mtl.ID, from mtl.Peer, e matching.Envelope, payload []byte) {
	a.m.forget(id)
	a.Handler.Matched(id, from, e, payload)
}

// Missed implements [matching.Handler].
func (a listAnswers) Missed(id mtl.ID) {
	a.m.forget(id)
	a.Handler.Missed(id)
}

// offload posts queued receives to the provider, oldest first, for as long as it can.
func (m *matcher) offload() {
	for r := m.queue.First(); r != nil && !m.backlog && m.displaced == 0; r = m.queue.First() {
		from, ok := m.source(r)
		if !ok || m.receiveSlots.busy == m.receiveSlots.limit {
			return
		}
		m.cancelCatchAlls()
		if r.slot = m.receiveSlots.post(from, r.Bits&^r.Ignore, r.Ignore); r.slot == nil {
			return
		}
		r.slot.receive, m.offloadedFromAny = r, from == ofi.AnyAddr
		m.queue.Remove(&r.queued)
	}
}

// source returns the address to post r with, or false if r cannot be offloaded yet.
func (m *matcher) source(r *receive) (ofi.Addr, bool) {
	fromAny := r.Peer == matching.AnyPeer
	// Given receives both with and without a source, libfabric 2's rxm can let a
	// younger one win. So a provider holds one kind at a time.
	if !m.receiveSlots.posted.Empty() && m.offloadedFromAny != fromAny {
		return 0, false
	}
	if port := m.e.ports[r.Peer]; port != nil {
		return port.addr, true
	}
	return ofi.AnyAddr, fromAny
}

// cancelCatchAlls makes room for a receive, which they would otherwise precede. The
// next poll posts a new one behind it.
func (m *matcher) cancelCatchAlls() {
	for s := range m.catchAllSlots.posted.All {
		s.cancel()
	}
	m.catchAlls = 1
	if m.armed {
		m.armed = false
		m.handler.Wake()
	}
}

// beforePoll gives the provider the receives that it should have when envelopes come in.
func (m *matcher) beforePoll() {
	m.armed = false
	m.offload()
	for p := &m.catchAllSlots; p.active < m.catchAlls; {
		if p.post(ofi.AnyAddr, 0, math.MaxUint64) == nil {
			return
		}
	}
}

// afterPoll doubles the catch-alls if they were too few. As they grow only by being
// filled, canceling them costs no more than the envelopes that they took.
func (m *matcher) afterPoll() {
	if m.backlog = !m.catching(); m.backlog {
		m.catchAlls = min(2*m.catchAlls, m.catchAllSlots.limit)
	}
}

// catching reports whether any envelope that comes will cause a completion.
func (m *matcher) catching() bool { return m.catchAllSlots.active > 0 }

// deliver hands the mesh a frame from the slot of r, or from another if r is nil. The
// mesh passes it up at once if it is the next from a peer.
func (m *matcher) deliver(frame []byte, r *receive) {
	if r == nil {
		m.e.mesh.Receive(frame)
		return
	}
	id := r.id
	m.filled = r
	m.e.mesh.Receive(frame)
	if m.filled = nil; r.id == id {
		r.displaced = true
		m.displaced++
	}
}
