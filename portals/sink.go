package portals

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Packet implements [mtl.Sink].
func (t *transport) Packet(from mtl.Peer, p []byte) {
	var e matching.Envelope
	switch {
	case len(p) >= compactHeader && p[0] == formCompact:
		e, p = matching.Envelope{Bits: le.Uint64(p[8:]), Len: int64(len(p) - compactHeader), Kind: p[1]}, p[compactHeader:]
	case len(p) >= controlHeader && p[0] == formControl:
		t.Handler.Packet(from, p[controlHeader:])
		return
	case len(p) >= fullHeader && p[0] == formFull:
		e = matching.Envelope{Bits: le.Uint64(p[8:]), Len: int64(le.Uint64(p[16:])), SendID: mtl.ID(le.Uint64(p[24:])), Kind: p[1]}
		p = p[fullHeader:]
	default:
		t.dropForHeader(from, len(p))
		return
	}
	// Most envelopes fit the oldest receive, and for those this is all that Arrive would do.
	if head := t.receives.head(); head != nil && head.match.Fits(from, e.Bits) {
		t.receives.dropHead()
		t.Handler.Matched(head.id, from, e, p)
	} else {
		t.arriveOrDrop(from, e, p)
	}
}

func (t *transport) arriveOrDrop(from mtl.Peer, e matching.Envelope, payload []byte) {
	if err := t.Arrive(from, e, payload); err != nil {
		t.route(from).Drop(err)
	}
}

func (t *transport) dropForHeader(from mtl.Peer, length int) {
	t.route(from).Drop(fmt.Errorf("it sent a packet of %d bytes with a bad header", length))
}

// Done implements [mtl.Sink].
func (t *transport) Done(id mtl.ID, err error) { t.Handler.Done(id, err) }

// Lost implements [mtl.Sink].
func (t *transport) Lost(peer mtl.Peer, why error) {
	t.Handler.Lost(peer, why)
	t.releaseIfJoined(peer)
}

// Wake implements [mtl.Sink].
func (t *transport) Wake() { t.Handler.Wake() }
