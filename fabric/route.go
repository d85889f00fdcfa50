//go:build cgo

package fabric

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Each packet of the tagged transport has a frame of the mesh to itself, since a provider
// matches whole messages. The mesh numbers the frames, so it restores the order of envelopes
// and control packets, and notices when one is lost. A packet's first byte is its form:
//
//	control   form | body
//	envelope  form | kind u8 | bits u64 | length u64 | send u64 | payload
//	ack       form
//
// An envelope's frame is sent with its bits as the tag. The others are untagged.
const (
	formControl = iota + 1
	formEnvelope
	formAck
)

// These are the offsets of an envelope's fields, and the size of its header.
const (
	atKind       = 1
	atBits       = atKind + 1
	atLen        = atBits + 8
	atSend       = atLen + 8
	envelopeSize = atSend + 8
)

// A sender may have sendWindow packets that the peer has not yet taken from its provider.
// That bounds the memory that the provider holds for them, which with rxm is 16 KiB each,
// and how far a frame can overtake them. An ack stands for packetsPerAck packets, and
// needs no place in the window itself.
const (
	sendWindow    = mesh.ReorderWindow / 2
	packetsPerAck = sendWindow / 4
)

var wire = binary.LittleEndian

// route is the [matching.Route] to one peer.
type route struct {
	*mesh.Conn
	t        *tagged
	sent     int // packets that the peer has not acknowledged
	received int // packets that this rank has not acknowledged
}

// Name implements [matching.Route].
func (r *route) Name() string { return r.t.Name() }

// Limits implements [matching.Route].
func (r *route) Limits() mtl.Limits {
	l := r.Conn.Limits()
	l.Packet -= envelopeSize
	return l
}

// Remote implements [matching.Route].
func (r *route) Remote() mtl.Remote {
	if !r.t.provider.RMA {
		return nil
	}
	return remote{r.Conn, r.t.endpoint}
}

// Accessor implements [matching.Route].
func (r *route) Accessor() mtl.Accessor {
	if !r.t.provider.RMA || r.Peer() == r.t.self {
		return nil
	}
	return remote{r.Conn, r.t.endpoint}
}

func (r *route) reserve(form byte, n int) []byte {
	if r.sent == sendWindow {
		return nil
	}
	p := r.Reserve(n)
	if p != nil {
		p[0] = form
		r.sent++
	}
	return p
}

// ReserveControl implements [matching.Route].
func (r *route) ReserveControl(n int) []byte {
	if p := r.reserve(formControl, 1+n); p != nil {
		return p[1:]
	}
	return nil
}

// ReserveEnvelope implements [matching.Route].
func (r *route) ReserveEnvelope(e matching.Envelope, n int) ([]byte, bool) {
	p := r.reserve(formEnvelope, envelopeSize+n)
	if p == nil {
		return nil, false
	}
	p[atKind] = e.Kind
	wire.PutUint64(p[atBits:], e.Bits)
	wire.PutUint64(p[atLen:], uint64(e.Len))
	wire.PutUint64(p[atSend:], uint64(e.SendID))
	return p[envelopeSize:], true
}

// Commit implements [matching.Route]. It never holds a packet back to share a frame.
func (r *route) Commit(bool) { r.Conn.Commit(false) }

// Copier implements [matching.Route].
func (r *route) Copier() matching.Copier { return nil }

// Extract implements [matching.Route].
func (*route) Extract(uint8, uint64, []byte, int) int { return -1 }

// Injector implements [matching.Route].
func (r *route) Injector(kind uint8) (matching.Injector, uint64) {
	return matching.ReservingInjector(r, kind)
}

// Withdraw implements [matching.Route].
func (r *route) Withdraw(send mtl.ID) bool { return r.t.lists.RemoveUnexpected(r.Peer(), send) }

// tagOf returns the tag for a frame of the tagged transport, or false if it takes none.
func tagOf(frame []byte) (uint64, bool) {
	if p := frame[mesh.Overhead:]; len(p) >= envelopeSize && p[0] == formEnvelope {
		return wire.Uint64(p[atBits:]), true
	}
	return 0, false
}

// receive takes the peer's next packet. chosen is as for [matcher.arrive].
func (r *route) receive(p []byte, chosen *receive) {
	switch {
	case p[0] == formEnvelope && len(p) >= envelopeSize:
		r.countReceived()
		err := r.t.arrive(chosen, r.Peer(), matching.Envelope{
			Bits:   wire.Uint64(p[atBits:]),
			Len:    int64(wire.Uint64(p[atLen:])),
			SendID: mtl.ID(wire.Uint64(p[atSend:])),
			Kind:   p[atKind],
		}, p[envelopeSize:])
		if err != nil {
			r.Drop(err)
		}
	case p[0] == formControl:
		r.countReceived()
		r.t.handler.Packet(r.Peer(), p[1:])
	case p[0] == formAck && r.sent >= packetsPerAck:
		r.sent -= packetsPerAck
	default:
		r.Drop(fmt.Errorf("it sent a packet of %d bytes with a bad header", len(p)))
	}
}

func (r *route) countReceived() {
	if r.received++; r.received == packetsPerAck {
		r.t.acksOwed = append(r.t.acksOwed, r)
	}
}

// acknowledge sends the acks that are owed, and reports false if some must wait for room.
func (r *route) acknowledge() bool {
	for ; r.received >= packetsPerAck; r.received -= packetsPerAck {
		p := r.Reserve(1)
		if p == nil {
			return r.Err() != nil
		}
		p[0] = formAck
		r.Commit(false)
	}
	return true
}
