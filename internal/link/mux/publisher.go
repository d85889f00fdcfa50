package mux

import "github.com/weft-hpc/weft/mtl"

// Publisher returns the link to other hosts, or the only link, if it can publish memory, and
// otherwise nil. The ranks of one host have shared memory instead.
func (l *Link) Publisher() mtl.Publisher {
	link := l.primary
	if l.secondary != nil {
		link = l.secondary.Link
	}
	publisher, _ := link.(mtl.Publisher)
	return publisher
}

// PublishesTo reports whether a peer is reached by the link that Publisher returns. A key
// means nothing on any other link.
func (l *Link) PublishesTo(peer mtl.Peer) bool {
	return l.Publisher() != nil && !l.Joined(peer) && peer != l.cfg.Self && (l.secondary == nil || !l.cfg.IsLocal(peer))
}
