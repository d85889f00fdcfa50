package conformance

import (
	"math/rand/v2"
	"slices"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// marker is a bit that the model's matches never ignore.
const marker = 1 << 20

// A model keeps, in two plain lists, what one rank's transport must hold.
type model struct {
	*job
	rand      *rand.Rand
	to        *rank
	posted    []*post
	unmatched []message
}

// Random sends from two peers and from self, posts in all four modes, unlinks
// and withdrawals each get exactly the answer that the lists give.
func matchingFollowsTheModel(j *job) {
	m := &model{job: j, rand: rand.New(rand.NewPCG(1, 2)), to: j.ranks[0]}
	for step := range count(3000) {
		sendShare := []int{3, 6}[step/100%2] // each list has its turn to grow
		switch n := m.rand.IntN(12); {
		case n < sendShare:
			m.send()
		case n < 10:
			m.post()
		case n == 10:
			m.unlink()
		default:
			m.withdraw()
		}
		m.compare()
	}
}

func (m *model) bits() uint64 { return uint64(m.rand.IntN(2))<<40 | uint64(m.rand.IntN(4)) }

func (m *model) send() {
	from := m.ranks[m.rand.IntN(len(m.ranks))]
	sent := from.sendEnvelope(m.to, from.message(m.bits(), m.rand.IntN(100)))
	behind := from.sendEnvelope(m.to, from.message(marker, 0))
	m.expect(m.to.post(exactly(behind), receive), &behind)

	fits := func(p *post) bool { return p.Fits(sent.from, sent.Bits) }
	if i := slices.IndexFunc(m.posted, func(p *post) bool { return p.mode == receive && fits(p) }); i >= 0 {
		m.expect(m.posted[i], &sent)
		m.posted = slices.Delete(m.posted, i, i+1)
		return
	}
	m.unmatched = append(m.unmatched, sent)
	for _, probe := range m.posted {
		if fits(probe) {
			m.expect(probe, &sent)
		}
	}
	m.posted = slices.DeleteFunc(m.posted, fits)
}

func (m *model) post() {
	match := matching.Match{
		Bits:   m.bits(),
		Ignore: []uint64{0, 0, 0, 3, 1, 1<<40 | 3}[m.rand.IntN(6)],
		Peer:   mtl.Peer(m.rand.IntN(len(m.ranks)+1) - 1),
	}
	mode := []matching.Mode{receive, receive, receive, matching.WaitForMatch, matching.Consume, 0}[m.rand.IntN(6)]
	p := m.to.post(match, mode)
	switch i := m.oldest(match); {
	case i >= 0:
		m.expect(p, &m.unmatched[i])
		if mode&matching.Consume != 0 {
			m.unmatched = slices.Delete(m.unmatched, i, i+1)
		}
	case mode&matching.WaitForMatch != 0:
		m.posted = append(m.posted, p)
	default:
		m.expect(p, nil)
	}
}

func (m *model) oldest(match matching.Match) int {
	return slices.IndexFunc(m.unmatched, func(e message) bool { return match.Fits(e.from, e.Bits) })
}

func (m *model) unlink() {
	if len(m.posted) == 0 {
		return
	}
	i := m.rand.IntN(len(m.posted))
	m.to.unlink(m.posted[i])
	m.expect(m.posted[i], nil)
	m.posted = slices.Delete(m.posted, i, i+1)
}

func (m *model) withdraw() {
	if len(m.unmatched) == 0 {
		return
	}
	i := m.rand.IntN(len(m.unmatched))
	e := m.unmatched[i]
	route := m.to.route(m.ranks[e.from])
	if route.Withdraw(e.SendID + 1<<20) {
		m.Fatal("Withdraw deleted an envelope that was never sent")
	}
	if !route.Withdraw(e.SendID) {
		m.Fatal("Withdraw left an envelope that was waiting")
	}
	m.unmatched = slices.Delete(m.unmatched, i, i+1)
	if route.Withdraw(e.SendID) {
		m.Fatal("Withdraw deleted an envelope twice")
	}
}

func (m *model) compare() {
	for _, p := range m.posted {
		if p.answered {
			m.Fatalf("Post(%+v, mode %d) got %+v, though nothing fits it", p.Match, p.mode, p.got)
		}
	}
	var listed []message
	for from, e := range m.to.endpoint.(matching.Transport).Unmatched {
		listed = append(listed, message{e, from, int(e.Len)})
	}
	if !slices.Equal(listed, m.unmatched) {
		m.Fatalf("Unmatched lists %+v, want %+v", listed, m.unmatched)
	}
}
