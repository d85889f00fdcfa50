//go:build cgo

package fabric

import (
	"runtime"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// rank is an endpoint and a record of its upcalls.
type rank struct {
	mtl.Endpoint
	packets, reads int
	missed         []mtl.ID
	lost           error
	woken          atomic.Bool
	matched        map[mtl.ID]matching.Envelope
}

func (r *rank) Packet(mtl.Peer, []byte)    { r.packets++ }
func (r *rank) Done(mtl.ID, error)         { r.reads++ }
func (r *rank) Lost(_ mtl.Peer, why error) { r.lost = why }
func (r *rank) Missed(id mtl.ID)           { r.missed = append(r.missed, id) }
func (r *rank) Wake()                      { r.woken.Store(true) }

func (r *rank) Matched(id mtl.ID, _ mtl.Peer, e matching.Envelope, _ []byte) { r.matched[id] = e }

func (r *rank) link() link {
	if l, ok := r.Endpoint.(publishingLink); ok {
		return l.link
	}
	return r.Endpoint.(link)
}

func (r *rank) tagged() *tagged { return r.Endpoint.(*tagged) }

// pair is a job of two ranks in this process.
type pair struct {
	testing.TB
	a, b *rank
}

func newPair[E mtl.Endpoint](t testing.TB, timeout time.Duration, open func(mtl.Config) (E, error)) pair {
	var ranks [2]*rank
	for self := range mtl.Peer(2) {
		end, err := open(mtl.Config{Self: self, Size: 2, Neighbors: 2, Timeout: timeout,
			Lookup: func(p mtl.Peer) ([]byte, error) { return ranks[p].Address(), nil }})
		require.NoError(t, err)
		r := &rank{Endpoint: end, matched: map[mtl.ID]matching.Envelope{}}
		ranks[self] = r
		t.Cleanup(func() { require.NoError(t, r.Close()) })
		switch end := r.Endpoint.(type) {
		case mtl.Link:
			end.Start(r)
		case matching.Transport:
			end.Start(r)
		}
	}
	return pair{t, ranks[0], ranks[1]}
}

// until polls the given ranks, or both.
func (p pair) until(done func() bool, ranks ...*rank) {
	if len(ranks) == 0 {
		ranks = []*rank{p.a, p.b}
	}
	for deadline := time.Now().Add(time.Minute); !done(); runtime.Gosched() {
		if time.Now().After(deadline) {
			p.Fatalf("the job hangs; its losses: %v, %v", p.a.lost, p.b.lost)
		}
		for _, r := range ranks {
			r.Poll()
		}
	}
}

// sleepUntil is like until, but polls a rank only when it is woken or may not sleep.
func (p pair) sleepUntil(done func() bool) {
	asleep := map[*rank]bool{}
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(100 * time.Microsecond) {
		require.True(p, time.Now().Before(deadline), "the job hangs; its losses: %v, %v", p.a.lost, p.b.lost)
		for _, r := range []*rank{p.a, p.b} {
			if r.woken.Swap(false) || !asleep[r] {
				asleep[r] = r.Poll() == 0 && r.Arm() == mtl.Sleep
			}
		}
	}
}

// sendPacket sends a small packet and waits for it to arrive.
func (p pair) sendPacket(conn mtl.Conn, to *rank) {
	want := to.packets + 1
	p.until(func() bool { return conn.Reserve(8) != nil })
	conn.Commit(false)
	p.until(func() bool { return to.packets == want })
}

// connect returns a link's two Conns, once a packet has gone each way.
func (p pair) connect() (ab, ba mtl.Conn) {
	ab, ba = p.a.link().Connect(1), p.b.link().Connect(0)
	p.sendPacket(ab, p.b)
	p.sendPacket(ba, p.a)
	return ab, ba
}

func (p pair) sendEnvelope(route matching.Route, e matching.Envelope) {
	p.until(func() bool { _, ok := route.ReserveEnvelope(e, 0); return ok })
	route.Commit(false)
}
