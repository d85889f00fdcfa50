package mux

import (
	"slices"

	"github.com/weft-hpc/weft/mtl"
)

// A joinedLink reaches the ranks of other jobs that one Accept, Connect or Spawn has added. It
// numbers them in its own way, so it is also the sink that renames them. It is closed as soon
// as the last of them is lost.
type joinedLink struct {
	mtl.Sink
	link  *Link
	peers map[mtl.Peer]mtl.Peer // from the link's numbers to this rank's, for those not yet lost
}

// joinedPeer is the way to a rank of another job.
type joinedPeer struct {
	link *Link
	peer mtl.Peer // as the link numbers it
	name string   // of what carries its packets
}

// Join starts a link to ranks of other jobs, and from then on owns it. The map gives each of the
// link's peers a number that this rank has never used. The caller must connect to all of them
// before the next Poll.
func (l *Link) Join(link *Link, peers map[mtl.Peer]mtl.Peer) {
	if l.joinedPeers == nil {
		l.joinedPeers = map[mtl.Peer]joinedPeer{}
	}
	for theirs, ours := range peers {
		l.joinedPeers[ours] = joinedPeer{link, theirs, link.NameFor(theirs)}
	}
	j := &joinedLink{Sink: l.sink, link: link, peers: peers}
	l.joined, l.several = append(l.joined, j), true
	link.Start(j)
}

// Joined reports whether a peer came from [Link.Join].
func (l *Link) Joined(peer mtl.Peer) bool {
	_, joined := l.joinedPeers[peer]
	return joined
}

// Packet implements [mtl.Sink].
func (j *joinedLink) Packet(from mtl.Peer, p []byte) {
	if peer, known := j.peers[from]; known {
		j.Sink.Packet(peer, p)
	}
}

// Lost implements [mtl.Sink].
func (j *joinedLink) Lost(from mtl.Peer, why error) {
	if peer, known := j.peers[from]; known {
		delete(j.peers, from)
		j.Sink.Lost(peer, why)
	}
}

func (l *Link) pollJoined() (events int) {
	for _, j := range l.joined {
		events += j.link.Poll()
	}
	if events > 0 {
		l.joined = slices.DeleteFunc(l.joined, (*joinedLink).closeIfUnused)
		l.several = l.selfActive || l.secondary != nil || len(l.joined) > 0
	}
	return events
}

func (j *joinedLink) closeIfUnused() bool {
	if len(j.peers) == 0 {
		_ = j.link.Close() // Nothing that it carried is pending, so no call could report this.
	}
	return len(j.peers) == 0
}
