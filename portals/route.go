package portals

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// A packet starts with a little-endian word. Its first byte is the packet's form and, in an
// envelope, its second is [matching.Envelope.Kind]. The compact form is for a whole message
// that wants no answer.
//
//	control  word | body
//	compact  word | bits | payload
//	full     word | bits | length | send | payload
const (
	formControl = iota + 1
	formCompact
	formFull

	controlHeader = 8
	compactHeader = 16
	fullHeader    = 32
)

var le = binary.LittleEndian

func headerWord(form uint64, kind uint8) uint64 { return form | uint64(kind)<<8 }

// route is the way to one peer.
type route struct {
	mtl.Conn
	extractor matching.Extractor // This is the Conn, if it is one.
	transport *transport
	peer      mtl.Peer
}

func (r *route) Name() string { return r.transport.NameFor(r.peer) }

func (r *route) Limits() mtl.Limits {
	limits := r.Conn.Limits()
	limits.Packet -= fullHeader
	return limits
}

func (r *route) Remote() mtl.Remote {
	remote, _ := r.Conn.(mtl.Remote)
	return remote
}

func (r *route) Accessor() mtl.Accessor {
	if !r.transport.PublishesTo(r.peer) {
		return nil
	}
	accessor, _ := r.Conn.(mtl.Accessor)
	return accessor
}

func (r *route) Copier() matching.Copier {
	copier, _ := r.Conn.(matching.Copier)
	return copier
}

func (r *route) ReserveEnvelope(e matching.Envelope, n int) ([]byte, bool) {
	form, header := uint64(formCompact), compactHeader
	if e.SendID != 0 || e.Len != int64(n) {
		form, header = formFull, fullHeader
	}
	p := r.Reserve(header + n)
	if p == nil {
		return nil, false
	}
	le.PutUint64(p, headerWord(form, e.Kind))
	le.PutUint64(p[8:], e.Bits)
	if form == formFull {
		le.PutUint64(p[16:], uint64(e.Len))
		le.PutUint64(p[24:], uint64(e.SendID))
	}
	return p[header:], true
}

func (r *route) Injector(kind uint8) (matching.Injector, uint64) {
	if injector, ok := r.Conn.(matching.Injector); ok {
		return injector, headerWord(formCompact, kind)
	}
	return matching.ReservingInjector(r, kind)
}

// Extract needs both lists to be empty. The peer's next envelope then goes to a new receive if it fits.
func (r *route) Extract(kind uint8, bits uint64, buf []byte, looks int) int {
	if r.extractor == nil || !r.transport.empty() {
		return -1
	}
	return r.extractor.Extract(headerWord(formCompact, kind), bits, buf, looks)
}

func (r *route) ReserveControl(n int) []byte {
	p := r.Reserve(controlHeader + n)
	if p == nil {
		return nil
	}
	le.PutUint64(p, formControl)
	return p[controlHeader:]
}

func (r *route) Withdraw(send mtl.ID) bool { return r.transport.RemoveUnexpected(r.peer, send) }
