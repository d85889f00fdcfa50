// Package mux makes one link of several: shared memory to the ranks of this host, a network
// to the others, and an in-process link to the rank itself. Each peer is reached by exactly one of them,
// so the order of its packets is kept. Links to the ranks of other jobs can be added later.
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
// Its Name and Address are those of its primary link, so with two links the caller
// publishes their addresses itself.
type Link struct {
	cfg        Config
	primary    mtl.Link     // This is the local link, or the only one. It is polled every time.
	secondary  *networkLink // This is the network link, if there is a local one too.
	self       mtl.Link
	selfActive bool // Most ranks never send to themselves, and need not poll that link.
	several    bool // Some link besides the primary one needs polling.
	all        []mtl.Link
	sink       mtl.Sink

	joined      []*joinedLink
	joinedPeers map[mtl.Peer]joinedPeer
}

// New returns a link that owns those of cfg.
func New(cfg Config) *Link {
	l := &Link{cfg: cfg, self: mem.Self(cfg.Self)}
	for _, link := range []mtl.Link{cfg.Local, cfg.Network, l.self} {
		if link != nil {
			l.all = append(l.all, link)
		}
	}
	if l.primary = l.all[0]; cfg.Local != nil && cfg.Network != nil {
		l.secondary, l.several = &networkLink{Link: cfg.Network}, true
	}
	return l
}

// Name implements [mtl.Link].
func (l *Link) Name() string { return l.primary.Name() }

// Address implements [mtl.Link].
func (l *Link) Address() []byte { return l.primary.Address() }

// Start implements [mtl.Link].
func (l *Link) Start(sink mtl.Sink) {
	l.sink = sink
	for _, link := range l.all {
		link.Start(sink)
	}
}

// NameFor returns the name of the link that reaches a peer.
func (l *Link) NameFor(peer mtl.Peer) string {
	if j, joined := l.joinedPeers[peer]; joined {
		return j.name
	}
	return l.linkTo(peer).Name()
}

// Connect implements [mtl.Link]. The peer may be this rank.
func (l *Link) Connect(to mtl.Peer) mtl.Conn {
	if j, joined := l.joinedPeers[to]; joined {
		l.joinedPeers[to] = joinedPeer{name: j.name} // This lets go of the link.
		return j.link.Connect(j.peer)
	}
	if to == l.cfg.Self {
		l.selfActive, l.several = true, true
	}
	return l.linkTo(to).Connect(to)
}

func (l *Link) linkTo(peer mtl.Peer) mtl.Link {
	switch {
	case peer == l.cfg.Self:
		return l.self
	case l.secondary != nil && !l.cfg.IsLocal(peer):
		return l.secondary
	}
	return l.primary
}

// Poll implements [mtl.Link].
func (l *Link) Poll() int {
	if l.several {
		return l.pollSeveral()
	}
	return l.primary.Poll()
}

func (l *Link) pollSeveral() (events int) {
	if l.selfActive {
		events = l.self.Poll()
	}
	if len(l.joined) > 0 {
		events += l.pollJoined()
	}
	if l.secondary == nil {
		return events + l.primary.Poll()
	}
	now := cpu.Now() // It is read first, so that a local message that has arrived does not wait for it.
	events += l.primary.Poll()
	return events + l.secondary.poll(now, events)
}

// Flush implements [mtl.Link]. The rank's link to itself holds nothing back.
func (l *Link) Flush() {
	l.primary.Flush()
	if !l.several {
		return
	}
	if l.secondary != nil {
		l.secondary.Flush()
	}
	for _, j := range l.joined {
		j.link.Flush()
	}
}

// Arm implements [mtl.Link].
func (l *Link) Arm() mtl.Rest {
	rest := l.primary.Arm()
	if l.selfActive {
		rest = min(rest, l.self.Arm())
	}
	if l.secondary != nil {
		rest = min(rest, l.secondary.arm())
	}
	for _, j := range l.joined {
		rest = min(rest, j.link.Arm())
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
	for _, j := range l.joined {
		err = errors.Join(err, j.link.Close())
	}
	l.joined = nil
	return err
}
