package conformance

import (
	"bytes"
	"math"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

var matchRules = []rule{
	{"EnvelopesArriveWhole", 2, toPeerAndSelf(envelopesArriveWhole)},
	{"InjectedMessagesArriveWhole", 2, toPeerAndSelf(injectedMessagesArriveWhole)},
	{"EveryBitIsMatchedOrIgnored", 2, toPeerAndSelf(everyBitIsMatchedOrIgnored)},
	{"UnmatchedEnvelopesKeepOrderAndBlockNothing", 2, toPeerAndSelf(unmatchedEnvelopesKeepOrder)},
	{"ControlPacketsMatchNothing", 2, toPeerAndSelf(controlPacketsMatchNothing)},
	{"MatchedMaySend", 2, toPeerAndSelf(matchedMaySend)},
	{"AnEnvelopeWakesASleepingRank", 2, toPeerAndSelf(anEnvelopeWakesASleepingRank)},
	{"UnlinkRacingAnEnvelopeLosesNothing", 2, toPeerAndSelf(unlinkRacingAnEnvelope)},
	{"EnvelopesOutliveTheirSender", 2, envelopesOutliveTheirSender},
	{"MatchingFollowsTheModel", 3, matchingFollowsTheModel},
}

const receive = matching.WaitForMatch | matching.Consume

// A message is an envelope that was sent, and the size of its payload.
type message struct {
	matching.Envelope
	from mtl.Peer
	size int
}

func (m message) payload() []byte { return pattern(int(m.Bits)+int(m.SendID)+m.size, m.size) }

// A post is a call of Post and its answer.
type post struct {
	matching.Match
	mode     matching.Mode
	ticket   matching.Ticket
	answered bool
	got      *message // nil if it missed
	payload  []byte
	onMatch  func()
}

func (r *rank) route(to *rank) matching.Route { return r.conn(to).(routeConn).Route }

// call makes a call on the transport that may answer posts.
func (r *rank) call(f func(matching.Transport)) {
	r.start()
	r.asleep, r.posting = false, true
	f(r.endpoint.(matching.Transport))
	r.posting = false
}

func (r *rank) post(m matching.Match, mode matching.Mode) *post {
	id, p := r.newID(), &post{Match: m, mode: mode}
	r.posts[id] = p
	r.call(func(t matching.Transport) { p.ticket = t.Post(m, mode, id) })
	return p
}

func (r *rank) unlink(p *post) { r.call(func(t matching.Transport) { t.Unlink(p.ticket) }) }

func (r *rank) answer(name string, id mtl.ID) *post {
	r.upcall(name, r.polling || r.posting)
	p := r.posts[id]
	if p == nil {
		r.job.Errorf("rank %d: %s(%#x) for no Post that awaits an answer", r.self, name, id)
		return &post{}
	}
	delete(r.posts, id)
	p.answered = true
	return p
}

// Matched implements [matching.Handler].
func (r *rank) Matched(id mtl.ID, from mtl.Peer, e matching.Envelope, payload []byte) {
	p := r.answer("Matched", id)
	if p.onMatch != nil {
		p.onMatch() // first, since payload must outlive whatever an upcall does
	}
	p.got, p.payload = &message{e, from, len(payload)}, bytes.Clone(payload)
}

// Missed implements [matching.Handler].
func (r *rank) Missed(id mtl.ID) { r.answer("Missed", id) }

func (r *rank) message(bits uint64, size int) message {
	return message{matching.Envelope{Bits: bits, Len: int64(size), SendID: r.newID()}, r.self, size}
}

func (r *rank) tryEnvelope(to *rank, m message) bool {
	room, ok := r.route(to).ReserveEnvelope(m.Envelope, m.size)
	if !ok {
		return false
	}
	if len(room) != m.size {
		r.job.Errorf("ReserveEnvelope(%d) gave %d bytes", m.size, len(room))
	}
	copy(room, m.payload())
	r.route(to).Commit(false)
	return true
}

func (r *rank) sendEnvelope(to *rank, m message) message {
	r.job.until("room for an envelope", func() bool { return r.tryEnvelope(to, m) })
	return m
}

// expect drives the job until p is answered, with want or, if that is nil, Missed.
func (j *job) expect(p *post, want *message) {
	j.Helper()
	j.until("the answer to a Post", func() bool { return p.answered })
	switch {
	case want == nil && p.got == nil:
	case want == nil || p.got == nil || p.got.Envelope != want.Envelope || p.got.from != want.from:
		j.Fatalf("Post(%+v, mode %d) got %+v, want %+v", p.Match, p.mode, p.got, want)
	case p.mode&matching.Consume != 0 && !bytes.Equal(p.payload, want.payload()):
		j.Fatalf("the payload of %+v is damaged: %d bytes", want, len(p.payload))
	}
}

func exactly(m message) matching.Match { return matching.Match{Bits: m.Bits, Peer: m.from} }

var anything = matching.Match{Ignore: math.MaxUint64, Peer: matching.AnyPeer}

func toPeerAndSelf(check func(j *job, from, to *rank)) func(*job) {
	return func(j *job) {
		a, b := j.pair()
		check(j, a, b)
		check(j, b, b)
	}
}

func envelopesArriveWhole(j *job, from, to *rank) {
	for i, size := range append(sizesUpTo(from.route(to).Limits().Packet), 0, 0) {
		m := from.message(uint64(i)*0x9e3779b97f4a7c15, size)
		m.Kind = uint8(i)
		m.Len += []int64{0, 1, 1 << 32, 1 << 62}[i/2%4]
		m.SendID = []mtl.ID{0, m.SendID, math.MaxUint64}[i%3]
		if i%2 == 0 {
			p := to.post(exactly(m), receive)
			from.sendEnvelope(to, m)
			j.expect(p, &m)
		} else {
			from.sendEnvelope(to, m)
			j.expect(to.post(anything, matching.WaitForMatch), &m)
			j.expect(to.post(exactly(m), receive), &m)
		}
	}
}

func injectedMessagesArriveWhole(j *job, from, to *rank) {
	for i, size := range append(sizesUpTo(from.route(to).Limits().Packet), 0) {
		m := from.message(uint64(i)*0x9e3779b97f4a7c15, size)
		m.Kind, m.SendID = uint8(i), 0
		injector, first := from.route(to).Injector(m.Kind)
		j.until("room for a message", func() bool { return injector.Inject(first, m.Bits, m.payload(), i%2 == 0) })
		from.endpoint.Flush()
		j.expect(to.post(exactly(m), receive), &m)
	}
}

func everyBitIsMatchedOrIgnored(j *job, from, to *rank) {
	for i := range 64 {
		bit := uint64(1) << i
		exact := to.post(matching.Match{Peer: from.self}, receive)
		wildcard := to.post(matching.Match{Ignore: bit, Peer: from.self}, receive)
		set, unset := from.sendEnvelope(to, from.message(bit, 4)), from.sendEnvelope(to, from.message(0, 4))
		j.expect(wildcard, &set)
		j.expect(exact, &unset)
	}
}

func unmatchedEnvelopesKeepOrder(j *job, from, to *rank) {
	sent := make([]message, count(2000))
	for i := range sent {
		sent[i] = from.sendEnvelope(to, from.message(uint64(i%7), mixedSize(i, from.route(to).Limits().Packet)))
	}
	last := from.sendEnvelope(to, from.message(99, 8))
	j.expect(to.post(exactly(last), receive), &last)
	from.send(to, 8)
	j.deliver()
	for i := range sent {
		j.expect(to.post([]matching.Match{anything, exactly(sent[i])}[i%2], receive), &sent[i])
	}
	j.expect(to.post(anything, 0), nil)
}

func controlPacketsMatchNothing(j *job, from, to *rank) {
	p := to.post(anything, receive)
	from.send(to, sizesUpTo(from.route(to).Limits().Packet)...)
	j.deliver()
	to.unlink(p)
	j.expect(p, nil)
	j.expect(to.post(anything, 0), nil)
}

func matchedMaySend(j *job, from, to *rank) {
	for i := range 20 {
		p := to.post(anything, receive)
		p.onMatch = func() { to.send(from, 100, 8) }
		m := from.sendEnvelope(to, from.message(1, 100+i))
		j.expect(p, &m)
		j.deliver()
	}
}

func anEnvelopeWakesASleepingRank(j *job, from, to *rank) {
	for _, mode := range []matching.Mode{receive, matching.WaitForMatch} {
		p := to.post(anything, mode)
		j.letSleep(to)
		m := from.sendEnvelope(to, from.message(1, 8))
		j.expect(p, &m)
		if mode == matching.WaitForMatch {
			j.expect(to.post(anything, matching.Consume), &m)
		}
	}
}

func unlinkRacingAnEnvelope(j *job, from, to *rank) {
	for i := range count(200) {
		p := to.post(anything, receive)
		m := from.sendEnvelope(to, from.message(1, 8))
		for range i % 4 {
			j.step()
		}
		if !p.answered {
			to.unlink(p)
		}
		if j.until("the answer to Unlink", func() bool { return p.answered }); p.got == nil {
			p = to.post(anything, receive)
		}
		j.expect(p, &m)
	}
	j.expect(to.post(anything, 0), nil)
}

func envelopesOutliveTheirSender(j *job) {
	a, b := j.connectedPair()
	first, second := b.sendEnvelope(a, b.message(1, 100)), b.sendEnvelope(a, b.message(2, 0))
	j.expect(a.post(exactly(second), matching.WaitForMatch), &second)
	b.close()
	_ = j.awaitLoss(a, b)
	j.expect(a.post(exactly(second), receive), &second)
	j.expect(a.post(anything, receive), &first)
	if a.tryEnvelope(b, a.message(1, 8)) {
		j.Error("ReserveEnvelope gave room for a lost peer")
	}
}
