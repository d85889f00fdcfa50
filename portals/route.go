package portals

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// A packet starts with a little-endian word: its form, then for an envelope the
// sender's kind. The short form is for a whole message that wants no answer.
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

// route is the way to one peer, and an account of what the peer has left here.
type route struct {
	mtl.Conn
	transport *transport
	peer      mtl.Peer

	heldMessages, heldBytes int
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

// Packet implements [mtl.Sink].
func (t *transport) Packet(from mtl.Peer, p []byte) {
	var e matching.Envelope
	switch {
	case len(p) >= shortHeader && p[0] == formShort:
		e, p = matching.Envelope{Bits: le.Uint64(p[8:]), Len: int64(len(p) - shortHeader), Kind: p[1]}, p[shortHeader:]
	case len(p) >= controlHeader && p[0] == formControl:
		t.handler.Packet(from, p[controlHeader:])
		return
	case len(p) >= longHeader && p[0] == formLong:
		e = matching.Envelope{Bits: le.Uint64(p[8:]), Len: int64(le.Uint64(p[16:])), Send: mtl.ID(le.Uint64(p[24:])), Kind: p[1]}
		p = p[longHeader:]
	default:
		t.dropForHeader(from, len(p))
		return
	}
	if next := t.receives.next(); next != nil && next.match.Fits(from, e.Bits) {
		t.receives.first++
		t.handler.Matched(next.id, from, e, p)
	} else {
		t.arrive(from, e, p)
	}
}

func (t *transport) dropForHeader(from mtl.Peer, length int) {
	t.route(from).Drop(fmt.Errorf("it sent a packet of %d bytes with a bad header", length))
}

// Done implements [mtl.Sink].
func (t *transport) Done(id mtl.ID, err error) { t.handler.Done(id, err) }

// Lost implements [mtl.Sink].
func (t *transport) Lost(peer mtl.Peer, why error) { t.handler.Lost(peer, why) }

// Wake implements [mtl.Sink].
func (t *transport) Wake() { t.handler.Wake() }
