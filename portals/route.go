package portals

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// A packet starts with a little-endian word. Its first byte is the packet's form and, in an
// envelope, its second is [matching.Envelope.Kind]. The short form is for a whole message
// that wants no answer.
//
//	control  word | body
//	short    word | bits | payload
//	long     word | bits | length | send | payload
const (
	formControl = iota + 1
	formShort
	formLong

	controlHeader = 8
	shortHeader   = 16
	longHeader    = 32
)

var le = binary.LittleEndian

// route is the way to one peer.
type route struct {
	mtl.Conn
	transport *transport
	peer      mtl.Peer
}

func (r *route) Name() string { return r.transport.NameFor(r.peer) }

func (r *route) Limits() mtl.Limits {
	limits := r.Conn.Limits()
	limits.Packet -= longHeader
	return limits
}

func (r *route) Remote() mtl.Remote {
	remote, _ := r.Conn.(mtl.Remote)
	return remote
}

func (r *route) Copier() mtl.Copier {
	copier, _ := r.Conn.(mtl.Copier)
	return copier
}

func (r *route) ReserveEnvelope(e matching.Envelope, n int) ([]byte, bool) {
	form, header := uint64(formShort), shortHeader
	if e.Send != 0 || e.Len != int64(n) {
		form, header = formLong, longHeader
	}
	p := r.Reserve(header + n)
	if p == nil {
		return nil, false
	}
	le.PutUint64(p, form|uint64(e.Kind)<<8)
	le.PutUint64(p[8:], e.Bits)
	if form == formLong {
		le.PutUint64(p[16:], uint64(e.Len))
		le.PutUint64(p[24:], uint64(e.Send))
	}
	return p[header:], true
}

func (r *route) Injector(kind uint8) (mtl.Injector, uint64) {
	if injector, ok := r.Conn.(mtl.Injector); ok {
		return injector, formShort | uint64(kind)<<8
	}
	return matching.ReservingInjector(r, kind)
}

func (r *route) ReserveControl(n int) []byte {
	p := r.Reserve(controlHeader + n)
	if p == nil {
		return nil
	}
	le.PutUint64(p, formControl)
	return p[controlHeader:]
}

func (r *route) Withdraw(send mtl.ID) bool { return r.transport.Withdraw(r.peer, send) }

// Packet implements [mtl.Sink].
func (t *transport) Packet(from mtl.Peer, p []byte) {
	var e matching.Envelope
	switch {
	case len(p) >= shortHeader && p[0] == formShort:
		e, p = matching.Envelope{Bits: le.Uint64(p[8:]), Len: int64(len(p) - shortHeader), Kind: p[1]}, p[shortHeader:]
	case len(p) >= controlHeader && p[0] == formControl:
		t.Handler.Packet(from, p[controlHeader:])
		return
	case len(p) >= longHeader && p[0] == formLong:
		e = matching.Envelope{Bits: le.Uint64(p[8:]), Len: int64(le.Uint64(p[16:])), Send: mtl.ID(le.Uint64(p[24:])), Kind: p[1]}
		p = p[longHeader:]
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
func (t *transport) Lost(peer mtl.Peer, why error) { t.Handler.Lost(peer, why) }

// Wake implements [mtl.Sink].
func (t *transport) Wake() { t.Handler.Wake() }
