//go:build cgo

package fabric

import (
	"slices"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/portals"
)

// tagged is the [matching.Transport] in which the provider matches. Envelopes travel as
// tagged messages, and control packets, reads and writes as they do on the link.
type tagged struct {
	*endpoint
	*matcher
	routes   map[mtl.Peer]*route
	acksOwed []*route // those with an acknowledgment to send
}

func openTagged(cfg mtl.Config, o Options) (matching.Transport, error) {
	e, err := open(cfg, o, true, nil)
	if err != nil {
		return nil, err
	}
	return newTagged(e, o.Bound), nil
}

func newTagged(e *endpoint, bound portals.Bound) *tagged {
	return &tagged{endpoint: e, matcher: newMatcher(e, bound), routes: make(map[mtl.Peer]*route)}
}

// Name implements [mtl.Endpoint].
func (t *tagged) Name() string { return "fabric-tagged:" + t.provider.name() }

// Start implements [matching.Transport].
func (t *tagged) Start(h matching.Handler) {
	t.matcher.start(h)
	t.endpoint.start(taggedSink{h, t})
}

// Connect implements [matching.Transport].
func (t *tagged) Connect(to mtl.Peer) matching.Route { return t.route(to) }

// Publisher implements [matching.Transport].
func (t *tagged) Publisher() mtl.Publisher {
	if !t.provider.RMA {
		return nil
	}
	return publisher{t.endpoint}
}

func (t *tagged) route(to mtl.Peer) *route {
	r := t.routes[to]
	if r == nil {
		r = &route{Conn: t.mesh.Connect(to), t: t}
		t.routes[to] = r
	}
	return r
}

// Poll implements [mtl.Endpoint].
func (t *tagged) Poll() int {
	t.beforePoll()
	moved := t.endpoint.Poll()
	t.afterPoll()
	t.acksOwed = slices.DeleteFunc(t.acksOwed, (*route).acknowledge)
	return moved
}

// Arm implements [mtl.Endpoint].
func (t *tagged) Arm() mtl.Rest {
	t.armed = true
	if !t.catching() && t.broken == nil {
		return min(t.mesh.Arm(), mtl.Nap)
	}
	return t.endpoint.Arm()
}

// taggedSink takes the mesh's upcalls. It decodes packets and passes the rest on.
type taggedSink struct {
	mtl.Sink
	t *tagged
}

// Packet implements [mtl.Sink].
func (s taggedSink) Packet(from mtl.Peer, p []byte) {
	chosen := s.t.filled
	s.t.filled = nil // any packets that follow were held back, and came in other slots
	s.t.route(from).receive(p, chosen)
}
