package pml

import (
	"github.com/weft-hpc/weft/internal/agree"
	"github.com/weft-hpc/weft/mtl"
)

// note is a message of an agreement. It grows with the communicator, so it may take several packets.
type note struct {
	header control // Its offset is that of the next piece.
	body   []byte
}

// maxNote is the length of a note for the largest communicator.
var maxNote = int64(agree.EncodedSize(1 << 25))

func (p *peer) sendNote(bits, number uint64, m agree.Message) {
	if p.lost == nil {
		body := m.Encode()
		p.notes = append(p.notes, note{control{kind: agreement, send: mtl.ID(bits), recv: mtl.ID(number), size: int64(len(body))}, body})
		p.sendQueued()
	}
}

// sendNotePiece reports false if there is no room.
func (p *peer) sendNotePiece() bool {
	n := &p.notes[0]
	piece := n.body[:min(len(n.body), (*Channel)(p).MaxPayload())]
	packet := p.route.ReserveControl(controlSize + len(piece))
	if packet == nil {
		return false
	}
	n.header.encode(packet)
	copy(packet[controlSize:], piece)
	p.route.Commit(false)
	if n.header.offset, n.body = n.header.offset+int64(len(piece)), n.body[len(piece):]; len(n.body) == 0 {
		p.notes = p.notes[1:]
	}
	return true
}

// onNotePiece reports whether the piece makes sense.
func (p *peer) onNotePiece(c *control, piece []byte) bool {
	if c.offset != int64(len(p.partialNote)) || c.size > maxNote || int64(len(piece)) > c.size-c.offset {
		return false
	}
	if p.partialNote = append(p.partialNote, piece...); int64(len(p.partialNote)) < c.size {
		return true
	}
	m, ok := agree.Decode(p.partialNote)
	if p.partialNote = nil; ok {
		s := p.engine.seriesOf(uint64(c.send))
		s.receive(arrival{p, uint64(c.recv), m})
		s.advance()
	}
	return ok
}
