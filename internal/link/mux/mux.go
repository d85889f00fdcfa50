// Package mux makes one link of several: shared memory to the ranks of this host, a network
// to the others, and memory to the rank itself. Each peer is reached by exactly one of them,
// so the order of its packets is kept.
package mux

import (
	"errors"

	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// Config says which link reaches which peer.
type Config struct {
	Self mtl.Peer
	// Local and Network are the links to other ranks. If one is nil, the other reaches them all.
	Local, Network mtl.Link
	// IsLocal chooses between the two. Both ranks of a pair must get the same answer.
	IsLocal func(mtl.Peer) bool
}

// Link is an [mtl.Link] and an [mtl.Registrar] that can also connect a rank to itself.
// Its Name and Address are those of its first link, so with two links the caller
// publishes their addresses itself.
type Link struct {
	cfg        Config
	first      mtl.Link     // This is polled every time.
	network    *networkLink // This is nil unless there are two links to other ranks.
	self       mtl.Link
	selfActive bool // Most ranks never send to themselves, and need not poll that link.
	all        []mtl.Link
}

// New returns a link that owns those of cfg.
func New(cfg Config) *Link {
	l := &Link{cfg: cfg, self: mem.Self(cfg.Self)}
	for _, link := range []mtl.Link{cfg.Local, cfg.Network, l.self} {
		if link != nil {
			l.all = append(l.all, link)
		}
	}
	if l.first = l.all[0]; cfg.Local != nil && cfg.Network != nil {
		l.network = &networkLink{Link: cfg.Network}
	}
	return l
}

// Name implements [mtl.Link].
func (l *Link) Name() string { return l.first.Name() }

// Address implements [mtl.Link].
func (l *Link) Address() []byte { return l.first.Address() }

// Start implements [mtl.Link].
func (l *Link) Start(sink mtl.Sink) {
	for _, link := range l.all {
		link.Start(sink)
	}
}

// NameFor returns the name of the link that reaches a peer.
func (l *Link) NameFor(peer mtl.Peer) string { return l.linkTo(peer).Name() }

// Connect implements [mtl.Link]. The peer may be this rank.
func (l *Link) Connect(to mtl.Peer) mtl.Conn {
	l.selfActive = l.selfActive || to == l.cfg.Self
	return l.linkTo(to).Connect(to)
}

func (l *Link) linkTo(peer mtl.Peer) mtl.Link {
	switch {
	case peer == l.cfg.Self:
		return l.self
	case l.network != nil && !l.cfg.IsLocal(peer):
		return l.network
	}
	return l.first
}

// Poll implements [mtl.Link].
func (l *Link) Poll() int {
	if l.selfActive || l.network != nil {
		return l.pollSeveral()
	}
	return l.first.Poll()
}

func (l *Link) pollSeveral() (events int) {
	if l.selfActive {
		events = l.self.Poll()
	}
	if l.network == nil {
		return events + l.first.Poll()
	}
	now := cpu.Now() // It is read first, so that a local message that has arrived does not wait for it.
	events += l.first.Poll()
	return events + l.network.poll(now, events)
}

// Flush implements [mtl.Link]. The rank's link to itself holds nothing back.
func (l *Link) Flush() {
	l.first.Flush()
	if l.network != nil {
		l.network.Flush()
	}
}

// Arm implements [mtl.Link].
func (l *Link) Arm() mtl.Rest {
	rest := l.first.Arm()
	if l.selfActive {
		rest = min(rest, l.self.Arm())
	}
	if l.network != nil {
		rest = min(rest, l.network.arm())
	}
	return rest
}

// Register implements [mtl.Registrar].
func (l *Link) Register(b []byte) (err error) {
	for _, link := range l.all {
		if r, ok := link.(mtl.Registrar); ok {
			err = errors.Join(err, r.Register(b))
		}
	}
	return err
}

// Close implements [mtl.Link].
func (l *Link) Close() (err error) {
	for _, link := range l.all {
		err = errors.Join(err, link.Close())
	}
	return err
}
