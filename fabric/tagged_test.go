//go:build cgo

package fabric

import (
	"errors"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

var anything = matching.Match{Ignore: math.MaxUint64, Peer: matching.AnyPeer}

func (r *rank) unexpected() (n int) {
	for range r.tagged().Unmatched {
		n++
	}
	return n
}

// openRoute returns the route from a to b, once an envelope has passed and both are idle.
func (p pair) openRoute() matching.Route {
	route := p.a.tagged().Connect(1)
	p.b.tagged().Post(anything, matching.Receive, math.MaxUint64)
	p.sendEnvelope(route, matching.Envelope{})
	p.until(func() bool { return len(p.b.matched) == 1 && p.a.Poll()+p.b.Poll() == 0 })
	clear(p.b.matched)
	return route
}

// matchCounter counts the envelopes that the match lists answer a post with.
type matchCounter struct {
	matching.Handler
	matches int
}

func (c *matchCounter) Matched(id mtl.ID, from mtl.Peer, e matching.Envelope, payload []byte) {
	c.matches++
	c.Handler.Matched(id, from, e, payload)
}

func TestTheProviderMatchesReceivesPostedInTime(t *testing.T) {
	eachTaggedProvider(t, func(t *testing.T, provider string) {
		for _, source := range []mtl.Peer{0, matching.AnyPeer} {
			p := newPair(t, 0, taggedOn(provider, nil))
			route, b := p.openRoute(), p.b.tagged()
			counter := &matchCounter{Handler: b.lists.Handler}
			b.lists.Handler = counter
			p.sendEnvelope(route, matching.Envelope{Bits: 9}) // which nothing matches
			p.until(func() bool { return p.b.unexpected() == 1 })
			for id := mtl.ID(1); id < 1000; id += 2 {
				b.Post(matching.Match{Bits: 1, Peer: source}, matching.Receive, id)
				b.Post(matching.Match{Bits: 2, Peer: source}, matching.Receive, id+1)
				p.until(b.queue.Empty)
				p.sendEnvelope(route, matching.Envelope{Bits: 2})
				p.sendEnvelope(route, matching.Envelope{Bits: 1})
				p.until(func() bool { return len(p.b.matched) == int(id+1) })
				require.Equal(t, []uint64{1, 2}, []uint64{p.b.matched[id].Bits, p.b.matched[id+1].Bits})
			}
			require.Zero(t, counter.matches, "nothing is matched in Go")
			b.Post(matching.Match{Bits: 9, Peer: source}, matching.Receive, 1001)
			require.Equal(t, 1, counter.matches, "but for the unexpected envelope")
		}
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
			b.Post(matching.Match{Bits: i % n, Peer: 0}, matching.Receive, mtl.ID(i+1))
		}
		for i := range uint64(2 * n) {
			bits := n - 1 - i%n
			p.sendEnvelope(route, matching.Envelope{Bits: bits, Len: int64(i)})
			p.until(func() bool { return len(p.b.matched) == int(i+1) })
			require.Equal(t, matching.Envelope{Bits: bits, Len: int64(i)}, p.b.matched[mtl.ID(i/n*n+bits+1)])
		}
		require.LessOrEqual(t, len(b.receiveSlots.free), maxOffloaded)
	})
}

// The receiver's provider goes on taking envelopes in while nothing takes them out, as a
// device does while its rank computes.
func TestAProviderHoldsAWindowOfUnexpectedEnvelopesAtMost(t *testing.T) {
	eachTaggedProvider(t, func(t *testing.T, provider string) {
		p := newPair(t, 0, taggedOn(provider, nil))
		route, b := p.openRoute().(*route), p.b.tagged()
		sent := 0
		send := func() {
			if injector, first := route.Injector(0); injector.Inject(first, 1, nil, false) {
				sent++
			}
		}
		for range 20 * sendWindow {
			send()
			p.a.Poll()
			b.endpoint.Poll()
		}
		require.LessOrEqual(t, sent-p.b.unexpected(), sendWindow)

		p.until(func() bool { send(); return sent == 10*sendWindow })
		p.sleepUntil(func() bool { return p.b.unexpected() == sent })
		require.NoError(t, p.b.lost)
	})
}

func TestALostEnvelopeIsALossAndNotAHang(t *testing.T) {
	p, other := newPair(t, time.Second, taggedOn("tcp", nil)), newPair(t, 0, taggedOn("tcp", nil))
	route, port := p.openRoute(), p.a.tagged().ports[1]
	p.b.tagged().Post(anything, matching.Receive, 1)
	addr := port.addr
	awaitSent := misaddress(other, p.a.tagged().endpoint, other.b.tagged().endpoint)
	p.sendEnvelope(route, matching.Envelope{Bits: 1})
	awaitSent()
	port.addr = addr
	p.sendEnvelope(route, matching.Envelope{Bits: 2})

	p.sleepUntil(func() bool { return p.a.lost != nil && p.b.lost != nil })
	require.ErrorContains(t, p.b.lost, "not delivering")
	require.Empty(t, p.b.matched, "an envelope overtook the lost one")
}

func TestAReceiveKeepsItsTurnWhenAnotherJobsMessageFillsItsSlot(t *testing.T) {
	eachTaggedProvider(t, func(t *testing.T, provider string) {
		p, other := newPair(t, 0, taggedOn(provider, nil)), newPair(t, 0, taggedOn(provider, nil))
		route, stray, b := p.openRoute(), other.openRoute(), p.b.tagged()
		for id := range mtl.ID(4) {
			b.Post(anything, matching.Receive, id+1)
		}
		p.until(b.queue.Empty)
		awaitSent := misaddress(p, other.a.tagged().endpoint, b.endpoint)
		for range 2 {
			injector, first := stray.Injector(0)
			require.True(t, injector.Inject(first, 0, nil, false))
		}
		awaitSent()
		p.until(func() bool { return b.displaced+len(p.b.matched) == 2 })

		for bits := range uint64(4) {
			p.sendEnvelope(route, matching.Envelope{Bits: bits + 1})
		}
		p.until(func() bool { return len(p.b.matched) == 4 })
		require.Equal(t, map[mtl.ID]matching.Envelope{1: {Bits: 1}, 2: {Bits: 2}, 3: {Bits: 3}, 4: {Bits: 4}}, p.b.matched)
		require.Zero(t, b.displaced)
	})
}

// Receives are posted while envelopes are on their way, so the envelopes land in receives'
// own slots, in catch-alls and in slots that are being canceled.
func TestOrderHoldsWhereverEnvelopesLand(t *testing.T) { checkOrder(t, nil) }

// With tags of one bit, the provider takes the first and the third tag for the same.
func TestOrderHoldsWhenTheProvidersTagsAreShort(t *testing.T) {
	checkOrder(t, func(info *ofi.Info) { info.TagFormat = 1 })
}

func TestATagIsCutToTheProvidersBits(t *testing.T) {
	for format, want := range map[uint64]uint64{0xaaaa_aaaa_aaaa_aaaa: math.MaxUint64, 0xaaaa_aaaa_aaaa: 1<<48 - 1, 0: 0} {
		d := device{info: ofi.Info{TagFormat: format}}
		require.Equal(t, want, d.shortTag(math.MaxUint64))
	}
}

func checkOrder(t *testing.T, adjust func(*ofi.Info)) {
	const n, tags = 6000, 3
	eachTaggedProvider(t, func(t *testing.T, provider string) {
		p := newPair(t, 0, taggedOn(provider, adjust))
		route, random := p.openRoute(), rand.New(rand.NewPCG(1, 2))
		var sent, posted [tags]int64
		for len(p.b.matched) < n {
			tag, burst := random.Uint64N(tags), random.Int64N(6)
			switch random.IntN(3) {
			case 0:
				for end := min(sent[tag]+burst, n/tags); sent[tag] < end; sent[tag]++ {
					p.sendEnvelope(route, matching.Envelope{Bits: tag, Len: sent[tag]})
				}
			case 1:
				for end := min(posted[tag]+burst, n/tags); posted[tag] < end; posted[tag]++ {
					source := []mtl.Peer{0, 0, 0, matching.AnyPeer}[random.IntN(4)]
					p.b.tagged().Post(matching.Match{Bits: tag, Peer: source}, matching.Receive, mtl.ID(posted[tag])*tags+mtl.ID(tag)+1)
				}
			default:
				p.a.Poll()
				p.b.Poll()
			}
			if sent == posted && sent == [tags]int64{n / tags, n / tags, n / tags} {
				p.until(func() bool { return len(p.b.matched) == n })
			}
		}
		for id, e := range p.b.matched {
			require.Equal(t, matching.Envelope{Bits: uint64(id-1) % tags, Len: int64(id-1) / tags}, e)
		}
	})
}

func TestABadPacketDropsItsSender(t *testing.T) {
	for name, packet := range map[string][]byte{
		"short envelope": append([]byte{formEnvelope}, make([]byte, envelopeSize-2)...),
		"undue ack":      {formAck},
		"unknown form":   {0},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, 0, taggedOn("tcp", nil))
			r := p.openRoute().(*route)
			p.b.tagged().Post(anything, matching.Receive, 1)
			copy(r.Reserve(len(packet)), packet)
			r.Commit(false)
			p.until(func() bool { return p.b.lost != nil })
			require.ErrorContains(t, p.b.lost, "bad header")
			require.Empty(t, p.b.matched)
		})
	}
}

func TestReceivesCanBeUnlinkedFromAProviderThatHasFailed(t *testing.T) {
	p := newPair(t, 0, taggedOn("tcp", nil))
	b := p.b.tagged()
	before, after := b.Post(anything, matching.Receive, 1), b.Post(anything, matching.Receive, 2)
	require.Equal(t, 2, b.receiveSlots.busy)
	b.Unlink(before)
	b.failAll(errors.New("on purpose"))
	b.Unlink(after)
	b.Poll()
	require.Equal(t, []mtl.ID{1, 2}, p.b.missed)
}
