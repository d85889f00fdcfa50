package portals

import (
	"flag"
	"math"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line, parsed later, may choose another
	os.Exit(m.Run())
}

// answer is a Matched, or with no send a Missed.
type answer struct{ post, send mtl.ID }

type recorder struct {
	mtl.Sink
	answers []answer
	lost    []error
}

func (r *recorder) Matched(id mtl.ID, _ mtl.Peer, e matching.Envelope, _ []byte) {
	r.answers = append(r.answers, answer{id, e.SendID})
}
func (r *recorder) Missed(id mtl.ID)           { r.answers = append(r.answers, answer{post: id}) }
func (r *recorder) Lost(_ mtl.Peer, why error) { r.lost = append(r.lost, why) }
func (r *recorder) Packet(mtl.Peer, []byte)    {}

func newMatcher(bound Bound) (*transport, *recorder) {
	link, _ := mem.NewNetwork().Open(mtl.Config{})
	t, r := New(mux.New(mux.Config{Network: link}), bound).(*transport), new(recorder)
	t.Start(r)
	return t, r
}

type plainPost struct {
	matching.Match
	mode   matching.Mode
	id     mtl.ID
	ticket matching.Ticket
}

type plainMessage struct {
	from mtl.Peer
	bits uint64
	send mtl.ID
}

// packet returns the message as a link delivers it.
func (m plainMessage) packet() []byte {
	p := make([]byte, fullHeader)
	p[0] = formFull
	le.PutUint64(p[8:], m.bits)
	le.PutUint64(p[24:], uint64(m.send))
	return p
}

// plain is the matcher as two lists searched from the front.
type plain struct {
	posts    []plainPost
	messages []plainMessage
	answers  []answer
}

func (p *plain) post(q plainPost) {
	i := slices.IndexFunc(p.messages, func(m plainMessage) bool { return q.Fits(m.from, m.bits) })
	switch {
	case i >= 0:
		p.answers = append(p.answers, answer{q.id, p.messages[i].send})
		if q.mode&matching.Consume != 0 {
			p.messages = slices.Delete(p.messages, i, i+1)
		}
	case q.mode&matching.WaitForMatch != 0:
		p.posts = append(p.posts, q)
	default:
		p.answers = append(p.answers, answer{post: q.id})
	}
}

func (p *plain) arrive(m plainMessage) {
	fits := func(q plainPost) bool { return q.Fits(m.from, m.bits) }
	if i := slices.IndexFunc(p.posts, func(q plainPost) bool { return q.mode&matching.Consume != 0 && fits(q) }); i >= 0 {
		p.answers = append(p.answers, answer{p.posts[i].id, m.send})
		p.posts = slices.Delete(p.posts, i, i+1)
		return
	}
	p.messages = append(p.messages, m)
	for i := slices.IndexFunc(p.posts, fits); i >= 0; i = slices.IndexFunc(p.posts, fits) {
		p.answers = append(p.answers, answer{p.posts[i].id, m.send})
		p.posts = slices.Delete(p.posts, i, i+1)
	}
}

func TestMatchesAsPlainListsDo(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hashed, got := newMatcher(Bound{})
		want := new(plain)
		peers, bits := rapid.Int32Range(1, 3), rapid.Uint64Range(0, rapid.Uint64Range(0, 70).Draw(t, "tags"))
		postShare := rapid.IntRange(1, 8).Draw(t, "post share") // so that either list grows deep
		for id := range mtl.ID(400) {
			switch step := rapid.IntRange(0, 11).Draw(t, "step"); {
			case step < postShare:
				q := plainPost{id: id + 1, mode: rapid.SampledFrom([]matching.Mode{3, 3, 3, 2, 1, 0}).Draw(t, "mode"), Match: matching.Match{
					Bits:   bits.Draw(t, "bits"),
					Ignore: rapid.SampledFrom([]uint64{0, 0, 0, 7, math.MaxUint64}).Draw(t, "ignore"),
					Peer:   mtl.Peer(rapid.OneOf(peers, rapid.Just(int32(matching.AnyPeer))).Draw(t, "peer")),
				}}
				q.ticket = hashed.Post(q.Match, q.mode, q.id)
				want.post(q)
			case step < 10:
				m := plainMessage{mtl.Peer(peers.Draw(t, "from")), bits.Draw(t, "bits"), id + 1}
				hashed.Packet(m.from, m.packet())
				want.arrive(m)
			case step == 10 && len(want.posts) > 0:
				i := rapid.IntRange(0, len(want.posts)-1).Draw(t, "unlink")
				hashed.Unlink(want.posts[i].ticket)
				want.answers = append(want.answers, answer{post: want.posts[i].id})
				want.posts = slices.Delete(want.posts, i, i+1)
			case step == 11:
				from, send := mtl.Peer(peers.Draw(t, "from")), mtl.ID(rapid.Uint64Range(0, uint64(id)).Draw(t, "send"))
				before := len(want.messages)
				want.messages = slices.DeleteFunc(want.messages, func(m plainMessage) bool { return m.from == from && m.send == send })
				require.Equal(t, len(want.messages) < before, hashed.route(from).Withdraw(send))
			}
			require.Equal(t, want.answers, got.answers)
			want.answers, got.answers = nil, nil
		}
	})
}

func TestPeerPastItsAllowanceIsDropped(t *testing.T) {
	for name, bound := range map[string]Bound{"messages": {3, 1000}, "bytes": {1000, 24}} {
		t.Run(name, func(t *testing.T) {
			m, got := newMatcher(bound)
			for range 3 {
				m.arriveOrDrop(1, matching.Envelope{}, make([]byte, 8))
			}
			m.Post(matching.Match{Peer: 1}, matching.Consume, 1)
			m.arriveOrDrop(1, matching.Envelope{}, make([]byte, 8))
			m.Poll()
			require.Empty(t, got.lost)
			m.arriveOrDrop(1, matching.Envelope{}, make([]byte, 8))
			m.Poll()
			require.Len(t, got.lost, 1)
			require.ErrorContains(t, got.lost[0], "allowance")
		})
	}
}

// taker takes the envelope that its first probe finds.
type taker struct {
	recorder
	transport *transport
}

func (h *taker) Matched(id mtl.ID, from mtl.Peer, e matching.Envelope, p []byte) {
	if h.recorder.Matched(id, from, e, p); len(h.answers) == 1 {
		h.transport.Post(matching.Match{Bits: e.Bits, Peer: from}, matching.Consume, id)
	}
}

func TestAProbeThatTakesItsEnvelopeWakesNoOtherProbe(t *testing.T) {
	m, _ := newMatcher(Bound{})
	h := &taker{transport: m}
	m.Handler = h
	for id := range mtl.ID(100) {
		m.Post(matching.Match{Bits: 7, Peer: 1}, matching.WaitForMatch, id+1)
	}
	m.Packet(1, plainMessage{from: 1, bits: 7, send: 5}.packet())
	require.Equal(t, []answer{{1, 5}, {1, 5}}, h.answers)
	require.True(t, m.unexpected.arrivals.Empty())
}
