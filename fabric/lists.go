//go:build cgo

package fabric

import (
	"math"
	"slices"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/portals"
)

// matchLists are package portals' lists of posts and of unexpected envelopes. They
// answer every call before it returns.
type matchLists struct {
	matching.Transport
	matching.Inspector
	removing bool // the Missed under way is not for the caller
}

func newMatchLists() *matchLists {
	t := portals.New(new(echoLink), portals.Bound{Messages: math.MaxInt, Bytes: math.MaxInt})
	return &matchLists{Transport: t, Inspector: t.(matching.Inspector)}
}

// arrive gives an envelope to the oldest post that fits, or keeps a copy.
func (l *matchLists) arrive(from mtl.Peer, e matching.Envelope, payload []byte) {
	route := l.Connect(from)
	room, _ := route.ReserveEnvelope(e, len(payload))
	copy(room, payload)
	route.Commit(false)
}

// remove unlinks a post that is answered elsewhere.
func (l *matchLists) remove(t matching.Ticket) {
	l.removing = true
	l.Unlink(t)
	l.removing = false
}

// echoLink puts envelopes on the lists, which take them only from a link. A packet that
// is committed for a peer arrives at once, as if from that peer.
type echoLink struct {
	portals.Link // nil: the lists are never polled, named or closed
	sink         mtl.Sink
	packet       []byte
}

// Start implements [mtl.Link].
func (l *echoLink) Start(sink mtl.Sink) { l.sink = sink }

// Connect implements [mtl.Link].
func (l *echoLink) Connect(to mtl.Peer) mtl.Conn { return &echoConn{l, to} }

type echoConn struct {
	link *echoLink
	peer mtl.Peer
}

// Limits implements [mtl.Conn].
func (*echoConn) Limits() mtl.Limits { return mtl.Limits{Packet: math.MaxInt32} }

// Reserve implements [mtl.Conn].
func (c *echoConn) Reserve(n int) []byte {
	c.link.packet = slices.Grow(c.link.packet[:0], n)[:n]
	return c.link.packet
}

// Commit implements [mtl.Conn].
func (c *echoConn) Commit(bool) { c.link.sink.Packet(c.peer, c.link.packet) }

// Drop implements [mtl.Conn]. The lists have no cause to call it: they wrote each packet
// themselves, and have no bound.
func (*echoConn) Drop(why error) { panic(why) }
