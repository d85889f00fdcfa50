// Package portals matches messages to receives, in Go. It is not offered to programs, and
// may change in any release.
//
// It makes a [matching.Transport] of a link, after the model of Portals 4: a receive has
// match bits and ignore bits, posted receives wait on a priority list, and unexpected
// messages on an overflow list.
//
// No message on the overflow list fits a receive on the priority list. Both lists are hashed
// only as far as a search has passed, so a match costs the same at any depth, and least at
// depth one. One pair of lists serves all peers, which lets a receive from any source take
// the oldest message of all.
package portals

import (
	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Link is a link that can also connect a rank to itself, and that may be made of several.
type Link interface {
	mtl.Link
	mtl.Registrar
	// NameFor returns the name of the link that reaches a peer.
	NameFor(mtl.Peer) string
	// Joined reports whether a peer is a rank of another job.
	Joined(mtl.Peer) bool
	// Sharer returns what makes memory for the ranks of this host, or nil.
	Sharer() mtl.Sharer
	// Publisher is as [matching.Transport.Publisher].
	Publisher() mtl.Publisher
	// PublishesTo reports whether the Publisher's keys hold on the way to a peer.
	PublishesTo(mtl.Peer) bool
}

// transport is the link's sink, and leaves polling, flushing and closing to the link.
type transport struct {
	Link
	Lists
	routes paged.Table[route]
}

// New returns a transport that owns the link. It drops a peer that sends past the bound.
func New(link Link, bound Bound) matching.Transport {
	return &transport{Link: link, Lists: Lists{Bound: bound}}
}

// Start implements [matching.Transport].
func (t *transport) Start(h matching.Handler) {
	t.Handler = h
	t.Link.Start(t)
}

// Connect implements [matching.Transport].
func (t *transport) Connect(to mtl.Peer) matching.Route { return t.route(to) }

func (t *transport) route(to mtl.Peer) *route {
	if r := t.routes.Get(int(to)); r != nil {
		return r
	}
	r := &route{Conn: t.Link.Connect(to), transport: t, peer: to}
	r.extractor, _ = r.Conn.(matching.Extractor)
	t.routes.Add(int(to), r)
	return r
}
