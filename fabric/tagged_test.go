//go:build cgo

package fabric

import (
	"errors"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

func TestTheProviderMatchesAReceiveThatItCanHold(t *testing.T) {
	eachTaggedProvider(t, func(t *testing.T, provider string) {
		p := newPair(t, 0, taggedOn(provider, nil))
		route, b := p.a.tagged().Connect(1), p.b.tagged()
		p.sendEnvelope(route, matching.Envelope{Bits: 9}) // which nothing matches
		peeks := b.fetcher.peeks
		for id := mtl.ID(1); id <= 1000; id++ {
			b.Post(matching.Match{Bits: 1, Peer: 0}, receive, id)
			p.sendEnvelope(route, matching.Envelope{Bits: 1})
			p.until(func() bool { return len(p.b.matched) == int(id) })
		}
		require.Equal(t, peeks, b.fetcher.peeks)
		require.Len(t, b.freeSlots, 1)
	})
}

// Each envelope is awaited before the next is sent, so one that waited for room in the
// provider's queue would hang the test.
func TestReceivesPastTheProvidersQueueMatchInAnyOrder(t *testing.T) {
	const n = 3000
	eachTaggedProvider(t, func(t *testing.T, provider string) {
		p := newPair(t, 0, taggedOn(provider, nil))
		route, b := p.a.tagged().Connect(1), p.b.tagged()
		for i := range uint64(2 * n) {
			b.Post(matching.Match{Bits: i % n, Peer: 0}, receive, mtl.ID(i+1))
		}
		for i := range uint64(2 * n) {
			bits := n - 1 - i%n
			p.sendEnvelope(route, matching.Envelope{Bits: bits, Len: int64(i)})
			p.until(func() bool { return len(p.b.matched) == int(i+1) })
			require.Equal(t, matching.Envelope{Bits: bits, Len: int64(i)}, p.b.matched[mtl.ID(i/n*n+bits+1)])
		}
		require.LessOrEqual(t, len(b.freeSlots), maxSlots)
	})
}

func TestAnotherJobCannotHaveAnEnvelopeMatched(t *testing.T) {
	eachTaggedProvider(t, func(t *testing.T, provider string) {
		p, other := newPair(t, 0, taggedOn(provider, nil)), newPair(t, 0, taggedOn(provider, nil))
		other.sendEnvelope(other.a.tagged().Connect(1), matching.Envelope{})
		other.until(func() bool { return other.a.tagged().ports[1].busyFrames == 0 })
		b := p.b.tagged()
		b.Post(matching.Match{Ignore: math.MaxUint64, Peer: matching.AnyPeer}, receive, 1)
		slot := b.posts[0].slot
		intrude(p, other.a.tagged().endpoint, b.endpoint, func(port *port, f *frame) {
			f.tagged = true
			port.send(f)
		})
		p.until(func() bool { return b.posts[0].slot != slot || len(p.b.matched) > 0 })
		require.Empty(t, p.b.matched)

		p.sendEnvelope(p.a.tagged().Connect(1), matching.Envelope{Bits: 7})
		p.until(func() bool { return len(p.b.matched) > 0 })
		require.Equal(t, map[mtl.ID]matching.Envelope{1: {Bits: 7}}, p.b.matched)
	})
}

func TestAShortEnvelopeDropsItsSender(t *testing.T) {
	p := newPair(t, 0, taggedOn("tcp", nil))
	r := p.a.tagged().Connect(1).(*route)
	p.b.tagged().Post(matching.Match{Peer: matching.AnyPeer}, receive, 1)
	p.until(func() bool { _, ok := r.ReserveEnvelope(matching.Envelope{}, 0); return ok })
	r.envelope.length--
	r.Commit(false)
	p.until(func() bool { return p.b.lost != nil })
	require.ErrorContains(t, p.b.lost, "bad envelope")
	require.Empty(t, p.b.matched)
}

func TestReceivesCanBeUnlinkedFromAProviderThatHasFailed(t *testing.T) {
	p := newPair(t, 0, taggedOn("tcp", nil))
	b, match := p.b.tagged(), matching.Match{Peer: matching.AnyPeer}
	before, after := b.Post(match, receive, 1), b.Post(match, receive, 2)
	require.Equal(t, 2, b.held)
	b.Unlink(before)
	b.breakDown(errors.New("on purpose"))
	b.Poll()
	require.Equal(t, []mtl.ID{1}, p.b.missed)
	b.Unlink(after)
	b.Poll()
	require.Equal(t, []mtl.ID{1, 2}, p.b.missed)
}
