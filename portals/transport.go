// Package portals makes an [matching.Transport] of links, by matching in Go. It
// follows the model of Portals 4: match and ignore bits, a priority list of posted
// receives, an overflow list of unexpected messages, search and unlink.
//
// No message on the overflow list fits a receive on the priority list. Both lists
// are hashed lazily, so a match costs the same at any depth, and least at depth
// one. One pair of lists serves all links, which is what lets a wildcard receive
// cover local and remote peers in order.
package portals

import (
	"errors"
	"math"

	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Bound is what one peer may leave unmatched. A peer that sends more is dropped.
type Bound struct{ Messages, Bytes int }

// Config says which link reaches which peer. A rank reaches itself in memory.
type Config struct {
	Self  mtl.Peer
	Links []mtl.Link // none, one, or a near one and a far one
	// IsNear picks between two links. Both ends of a pair must agree.
	IsNear func(mtl.Peer) bool
	Bound  Bound
}

type transport struct {
	handler    matching.Handler
	receives   priority
	probes     priority
	unexpected overflow
	routes     paged.Table[route]
	bound      Bound

	self   mtl.Peer
	isNear func(mtl.Peer) bool
	links  []mtl.Link // all in use: near, far, and last the rank's own
	eager  []mtl.Link // those polled every time
	far    *farLink   // nil unless there are two
}

// New returns a transport that owns the links. Its Name and Address are those of
// the first link: with two, the caller publishes their addresses itself.
func New(cfg Config) matching.Transport {
	t := &transport{self: cfg.Self, isNear: cfg.IsNear, bound: cfg.Bound}
	t.links = append(t.links, cfg.Links...)
	t.eager = append(t.eager, cfg.Links...)
	if len(cfg.Links) == 2 {
		t.eager, t.far = t.eager[:1], &farLink{Link: cfg.Links[1]}
	}
	t.links = append(t.links, mem.Self(cfg.Self))
	return t
}

// Over returns a transport that reaches every other rank through one link, and
// holds whatever they send.
func Over(link mtl.Link, cfg mtl.Config) matching.Transport {
	return New(Config{Self: cfg.Self, Links: []mtl.Link{link}, Bound: Bound{math.MaxInt, math.MaxInt}})
}

func (t *transport) Name() string    { return t.links[0].Name() }
func (t *transport) Address() []byte { return t.links[0].Address() }

func (t *transport) Start(h matching.Handler) {
	t.handler = h
	for _, link := range t.links {
		link.Start(t)
	}
}

func (t *transport) Connect(to mtl.Peer) matching.Route { return t.route(to) }

func (t *transport) route(to mtl.Peer) *route {
	if r := t.routes.Get(int(to)); r != nil {
		return r
	}
	link := t.links[0]
	switch {
	case to == t.self:
		link = t.links[len(t.links)-1]
		t.eager = append(t.eager, link) // most ranks never send to themselves
	case t.far != nil && !t.isNear(to):
		link = t.far
	}
	r := &route{Conn: link.Connect(to), transport: t, link: link, peer: to}
	r.injector, _ = r.Conn.(mtl.Injector)
	t.routes.Add(int(to), r)
	return r
}

func (t *transport) Poll() int {
	events := 0
	for _, link := range t.eager {
		events += link.Poll()
	}
	if t.far != nil && !t.far.sitsOut(events) {
		events += t.far.poll()
	}
	return events
}

func (t *transport) Flush() {
	for _, link := range t.eager {
		link.Flush()
	}
	if t.far != nil {
		t.far.Flush()
	}
}

func (t *transport) Arm() mtl.Rest {
	rest := mtl.Sleep
	for _, link := range t.eager {
		rest = min(rest, link.Arm())
	}
	if t.far != nil {
		rest = min(rest, t.far.arm())
	}
	return rest
}

// Register implements [mtl.Registrar].
func (t *transport) Register(b []byte) error {
	var err error
	for _, link := range t.links {
		if r, ok := link.(mtl.Registrar); ok {
			err = errors.Join(err, r.Register(b))
		}
	}
	return err
}

func (t *transport) Close() error {
	var err error
	for _, link := range t.links {
		err = errors.Join(err, link.Close())
	}
	return err
}
