package tcp

import (
	"encoding/binary"
	"fmt"
)

// A stream is a row of records. Numbers are little-endian.
//
//	kind u8 | length of the body u24 | body | tag   (the tag only if the link is encrypted)
//
// Reads are answered in the order of their requests, so an answer needs no id.
const (
	frameRecord   = 'f' // a frame of package mesh
	requestRecord = 'q' // key u64 | length u64: send so many bytes of an exposed buffer
	dataRecord    = 'd' // the next bytes of the oldest read
	refusalRecord = 'n' // empty: the oldest read asks for what is not exposed

	headerSize     = 4
	requestSize    = 16
	recordOverhead = headerSize + tagSize
)

var wire = binary.LittleEndian

type header struct {
	kind   byte
	length int
}

func (h header) put(b []byte) { wire.PutUint32(b, uint32(h.kind)|uint32(h.length)<<8) }

func parseHeader(b []byte) header { return header{b[0], int(wire.Uint32(b) >> 8)} }

// check refuses a record that the peer cannot have reason to send now.
func (p *port) check(h header) error {
	var valid bool
	switch h.kind {
	case frameRecord:
		valid = h.length <= p.link.frameSize
	case requestRecord:
		valid = h.length == requestSize && p.answers.len() < maxRequests
	case dataRecord:
		valid = p.requested > 0 && h.length > 0 && h.length <= min(len(p.reads.first().dst), p.pieceSize())
	case refusalRecord:
		valid = p.requested > 0 && h.length == 0
	}
	if valid {
		return nil
	}
	return fmt.Errorf("bad record: one of kind %q and %d bytes was not expected", h.kind, h.length)
}
