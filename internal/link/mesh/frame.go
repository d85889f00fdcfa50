package mesh

import (
	"encoding/binary"
	"fmt"

	"github.com/weft-hpc/weft/mtl"
)

// A frame is a header and one or more packets, each behind its length:
//
//	cookie u64 | sender u32 | sequence u32 | (length u32 | packet)...
const (
	// HeaderSize is the length of a frame's header.
	HeaderSize = 16
	lengthSize = 4
	// Overhead is what a frame adds to a single packet.
	Overhead = HeaderSize + lengthSize
	// ReorderWindow bounds how far a frame may overtake others from its sender, and so the
	// memory that restoring their order takes.
	ReorderWindow = 1024
)

var wire = binary.LittleEndian

type header struct {
	cookie   uint64 // chosen by the receiver, and told only to the sender
	sender   mtl.Peer
	sequence uint32
}

func (h header) put(frame []byte) {
	wire.PutUint64(frame, h.cookie)
	wire.PutUint32(frame[8:], uint32(h.sender))
	wire.PutUint32(frame[12:], h.sequence)
}

func parseHeader(frame []byte) (header, bool) {
	if len(frame) < HeaderSize {
		return header{}, false
	}
	return header{wire.Uint64(frame), mtl.Peer(wire.Uint32(frame[8:])), wire.Uint32(frame[12:])}, true
}

// cutPacket splits the first packet, of at most limit bytes, off a frame's body.
func cutPacket(body []byte, limit int) (packet, rest []byte, err error) {
	if len(body) < lengthSize {
		return nil, nil, fmt.Errorf("bad frame: %d bytes where a packet's length belongs", len(body))
	}
	n, body := uint64(wire.Uint32(body)), body[lengthSize:]
	if room := min(len(body), limit); n == 0 || n > uint64(room) {
		return nil, nil, fmt.Errorf("bad frame: a packet claims %d bytes, not 1 to %d", n, room)
	}
	return body[:n:n], body[n:], nil
}
