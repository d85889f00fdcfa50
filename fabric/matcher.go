//go:build cgo

package fabric

import (
	"bytes"
	"container/list"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

const (
	maxSlots = 256
	receive  = matching.Stay | matching.Consume
)

// matcher hands receives to the provider, each with a slot to land in.
//
// Some posts cannot go there: probes, as a peek yields no envelope; receives past the
// depth of its queue; and those that handOver holds back for other reasons. While any
// such post waits, the provider's unmatched envelopes are fetched one by one, oldest
// first, and tried against them here. Two rules keep the order exact:
//
//   - The provider's receives are older than any in waiting. None is added while a
//     fetch is under way, or it could take an envelope younger than the one fetched.
//   - The envelopes in fetched are older than any that it holds from their senders,
//     and fit no post. A new post tries them first.
type matcher struct {
	e       *endpoint
	handler matching.Handler
	fetcher fetcher

	posts     []*post // by ticket
	freePosts []*post
	freeSlots []*slot
	slotsLeft int // that may yet be made

	held        int  // receives with the provider
	heldFromAny bool // they name no source

	waiting list.List // of *post with Consume, oldest first
	probes  list.List // of *post without
	brief   list.List // of *post without Stay, which are in one of the above too
	fetched list.List // of arrival
}

type post struct {
	matching.Match
	mode   matching.Mode
	id     mtl.ID
	ticket matching.Ticket

	slot          *slot // if the provider has it
	unlinked      bool
	place, expiry *list.Element // in waiting or probes, and in brief
	peeksBefore   uint64
}

// slot is the buffer of a receive that the provider holds.
type slot struct {
	buffer
	m    *matcher
	post *post
}

func (m *matcher) init(e *endpoint) error {
	m.e, m.slotsLeft = e, min(maxSlots, e.dev.info.Receives/2-1)
	return m.fetcher.init(m)
}

// Post implements [matching.Transport].
func (m *matcher) Post(match matching.Match, mode matching.Mode, id mtl.ID) matching.Ticket {
	for el := m.fetched.Front(); el != nil; el = el.Next() {
		if a := el.Value.(*arrival); match.Fits(a.from, a.Bits) {
			if mode&matching.Consume != 0 {
				m.fetched.Remove(el)
			}
			m.handler.Matched(id, a.from, a.Envelope, a.payload)
			return 0
		}
	}
	p := m.newPost()
	p.Match, p.mode, p.id, p.peeksBefore = match, mode, id, m.fetcher.peeks
	if m.waiting.Len() == 0 && m.handOver(p) {
		return p.ticket
	}
	if mode&matching.Stay == 0 {
		p.expiry = m.brief.PushBack(p)
	} else if !m.looking() {
		m.handler.Wake() // a caller that sleeps must change to naps
	}
	p.place = m.listOf(p).PushBack(p)
	return p.ticket
}

// Unlink implements [matching.Transport].
func (m *matcher) Unlink(t matching.Ticket) {
	switch p := m.posts[t]; {
	case p.slot == nil:
		m.handler.Missed(m.finish(p))
	case !p.unlinked:
		p.unlinked = true
		m.e.dev.Cancel(p.slot.op)
		m.handler.Wake()
	}
}

func (m *matcher) listOf(p *post) *list.List {
	if p.mode&matching.Consume != 0 {
		return &m.waiting
	}
	return &m.probes
}

func (m *matcher) newPost() (p *post) {
	if n := len(m.freePosts); n > 0 {
		p, m.freePosts = m.freePosts[n-1], m.freePosts[:n-1]
		return p
	}
	p = &post{ticket: matching.Ticket(len(m.posts))}
	m.posts = append(m.posts, p)
	return p
}

// finish forgets a post that is about to be answered.
func (m *matcher) finish(p *post) mtl.ID {
	if p.place != nil {
		m.listOf(p).Remove(p.place)
	}
	if p.expiry != nil {
		m.brief.Remove(p.expiry)
	}
	id := p.id
	*p = post{ticket: p.ticket}
	m.freePosts = append(m.freePosts, p)
	return id
}

// handOver gives a post to the provider, if it can take it now.
func (m *matcher) handOver(p *post) bool {
	if p.mode != receive || m.fetcher.state != idle || m.e.broken != nil {
		return false
	}
	// Given receives both with and without a source, libfabric 2's rxm can let a
	// younger one win. So a provider holds one kind at a time.
	if m.held > 0 && m.heldFromAny != (p.Peer == matching.AnyPeer) {
		return false
	}
	from := ofi.AnyAddr
	if p.Peer != matching.AnyPeer {
		port := m.e.ports[p.Peer]
		if port == nil { // the provider does not know the peer yet
			return false
		}
		from = port.addr
	}
	s := m.freeSlot()
	if s == nil {
		return false
	}
	// After an error, too, the post is served here.
	if taken, _ := m.e.dev.RecvTagged(s.bytes, s.region, from, p.Bits&^p.Ignore, p.Ignore, s.op); !taken {
		return false
	}
	m.freeSlots = m.freeSlots[:len(m.freeSlots)-1]
	s.post, p.slot = p, s
	m.held, m.heldFromAny = m.held+1, p.Peer == matching.AnyPeer
	return true
}

// freeSlot returns the last of freeSlots, or nil.
func (m *matcher) freeSlot() *slot {
	if len(m.freeSlots) == 0 {
		if m.slotsLeft <= 0 {
			return nil
		}
		m.slotsLeft--
		s := &slot{m: m}
		var err error
		if s.buffer, err = m.e.dev.newBuffer(s); err != nil {
			return nil
		}
		m.freeSlots = append(m.freeSlots, s)
	}
	return m.freeSlots[len(m.freeSlots)-1]
}

func (s *slot) complete(c ofi.Completion) bool {
	m, p := s.m, s.post
	if m.e.closing {
		return true
	}
	m.held--
	switch a, ok := m.e.parseArrival(s.bytes, c); {
	case ok:
		m.handler.Matched(m.finish(p), a.from, a.Envelope, a.payload)
	case p.unlinked:
		m.handler.Missed(m.finish(p))
	default:
		// A stranger's message used the receive up. It starts again, behind those that
		// the provider still holds.
		p.slot, p.place = nil, m.waiting.PushFront(p)
	}
	m.freeSlots = append(m.freeSlots, s)
	return true
}

// looking reports whether any post waits here for an envelope.
func (m *matcher) looking() bool { return m.waiting.Len()+m.probes.Len() > 0 }

// advance hands over the receives that have become possible, and fetches for the rest.
func (m *matcher) advance() (missed int) {
	for el := m.waiting.Front(); el != nil && m.handOver(el.Value.(*post)); el = m.waiting.Front() {
		m.waiting.Remove(el).(*post).place = nil
	}
	if m.e.broken != nil {
		return m.takeBack() + m.missBrief(m.fetcher.peeks+1)
	}
	m.fetcher.advance(m.looking())
	return 0
}

// takeBack has the receives that a broken provider holds wait here, as it will complete
// none of them, and answers those that were unlinked. Their slots stay with it.
func (m *matcher) takeBack() (missed int) {
	for i := 0; m.held > 0; i++ {
		p := m.posts[i]
		if p.slot == nil {
			continue
		}
		m.held--
		if p.slot = nil; p.unlinked {
			m.handler.Missed(m.finish(p))
			missed++
		} else {
			p.place = m.waiting.PushBack(p)
		}
	}
	return missed
}

// offer tries a fetched envelope against the posts, and keeps it if none takes it.
func (m *matcher) offer(a arrival) {
	for el := m.waiting.Front(); el != nil; el = el.Next() {
		if p := el.Value.(*post); p.Fits(a.from, a.Bits) {
			m.handler.Matched(m.finish(p), a.from, a.Envelope, a.payload)
			return
		}
	}
	m.fetched.PushBack(&arrival{a.Envelope, a.from, bytes.Clone(a.payload)})
	for el := m.probes.Front(); el != nil; {
		if p := el.Value.(*post); p.Fits(a.from, a.Bits) {
			m.handler.Matched(m.finish(p), a.from, a.Envelope, a.payload)
			el = m.probes.Front() // the upcall may have unlinked any of the rest
		} else {
			el = el.Next()
		}
	}
}

// missBrief answers the posts without Stay that came before a peek that found nothing.
func (m *matcher) missBrief(peek uint64) (missed int) {
	for el := m.brief.Front(); el != nil && el.Value.(*post).peeksBefore < peek; el = m.brief.Front() {
		m.handler.Missed(m.finish(el.Value.(*post)))
		missed++
	}
	return missed
}
