package pml

import (
	"github.com/weft-hpc/weft/internal/agree"
	"github.com/weft-hpc/weft/mtl"
)

// agreeMessage is an [agree.Message] on its way out. It grows with the communicator, so it may take several packets.
type agreeMessage struct {
	header control // Its offset is that of the next piece.
	body   []byte
}

// maxAgreeMessage is the length of one for the largest communicator.
var maxAgreeMessage = int64(agree.EncodedSize(1 << 25))

func (p *peer) sendAgreement(bits, number uint64, m agree.Message) {
	if p.lost == nil {
		body := m.Encode()
		p.agreeMessages = append(p.agreeMessages, agreeMessage{control{kind: agreement, send: mtl.ID(bits), recv: mtl.ID(number), size: int64(len(body))}, body})
		p.sendQueued()
	}
}

// sendAgreementPiece reports false if there is no room.
func (p *peer) sendAgreementPiece() bool {
	n := &p.agreeMessages[0]
	piece := n.body[:min(len(n.body), (*Channel)(p).MaxPayload())]
	packet := p.route.ReserveControl(controlSize + len(piece))
	if packet == nil {
		return false
	}
	n.header.encode(packet)
	copy(packet[controlSize:], piece)
	p.route.Commit(false)
	if n.header.offset, n.body = n.header.offset+int64(len(piece)), n.body[len(piece):]; len(n.body) == 0 {
		p.agreeMessages = p.agreeMessages[1:]
	}
	return true
}

// onAgreementPiece reports whether the piece makes sense.
func (p *peer) onAgreementPiece(c *control, piece []byte) bool {
	if c.offset != int64(len(p.partialAgreement)) || c.size > maxAgreeMessage || int64(len(piece)) > c.size-c.offset {
		return false
	}
	if p.partialAgreement = append(p.partialAgreement, piece...); int64(len(p.partialAgreement)) < c.size {
		return true
	}
	m, ok := agree.Decode(p.partialAgreement)
	if p.partialAgreement = nil; ok {
		s := p.engine.seriesOf(uint64(c.send))
		s.receive(arrival{p, uint64(c.recv), m})
		s.advance()
	}
	return ok
}
