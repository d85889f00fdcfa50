package tcp

import (
	"encoding/binary"
	"fmt"
)

// A stream is a row of records. Numbers are little-endian.
//
//	kind u8 | length of the body u24 | body | tag   (the tag only if the link is encrypted)
//
// Requests are answered in order, so an answer needs no id. No request comes between a put's and
// the last of its data.
const (
	frameRecord = 'f' // a frame of package mesh

	getRecord     = 'g' // a request to send some memory that is exposed or published
	getDataRecord = 'd' // an answer: the next bytes of that
	refusalRecord = 'n' // an answer, which is empty: there is no such memory

	putRecord     = 'p' // a request to write some memory that is published
	putDataRecord = 'w' // the next bytes to be written
	ackRecord     = 'a' // an answer, which is empty: all of them are in place

	headerSize     = 4
	requestSize    = 24
	recordOverhead = headerSize + tagSize
)

var wire = binary.LittleEndian

type header struct {
	kind   byte
	length int
}

func (h header) put(b []byte) { wire.PutUint32(b, uint32(h.kind)|uint32(h.length)<<8) }

func parseHeader(b []byte) header { return header{b[0], int(wire.Uint32(b) >> 8)} }

func (h header) isData() bool { return h.kind == getDataRecord || h.kind == putDataRecord }

// request is the body of a getRecord or a putRecord.
type request struct{ key, offset, length uint64 }

func (r request) put(b []byte) {
	wire.PutUint64(b, r.key)
	wire.PutUint64(b[8:], r.offset)
	wire.PutUint64(b[16:], r.length)
}

func parseRequest(b []byte) request {
	return request{wire.Uint64(b), wire.Uint64(b[8:]), wire.Uint64(b[16:])}
}

// partOf returns the bytes that the request names, or nil if it names none, or any outside memory.
func (r request) partOf(memory []byte) []byte {
	if size := uint64(len(memory)); r.length == 0 || r.offset > size || r.length > size-r.offset {
		return nil
	}
	return memory[r.offset:][:r.length]
}

// check refuses a record that the peer cannot have reason to send now.
func (p *port) check(h header) error {
	var valid bool
	switch h.kind {
	case frameRecord:
		valid = h.length <= p.link.frameSize
	case getRecord, putRecord:
		valid = h.length == requestSize && p.answers.Len() < maxRequests && len(p.put) == 0
	case getDataRecord, putDataRecord:
		valid = h.length > 0 && h.length <= min(len(p.unfilled(h.kind)), p.pieceSize())
	case refusalRecord:
		valid = h.length == 0 && p.awaits(getRecord)
	case ackRecord:
		valid = h.length == 0 && p.awaits(putRecord)
	}
	if valid {
		return nil
	}
	return fmt.Errorf("bad record: one of kind %q and %d bytes was not expected", h.kind, h.length)
}
