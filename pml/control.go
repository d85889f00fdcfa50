package pml

import "fmt"

// onControl acts on a control packet, or drops the peer if it makes no sense.
func (p *peer) onControl(packet []byte) {
	c, payload, ok := decodeControl(packet)
	if !ok || !p.dispatch(&c, payload) {
		p.route.Drop(fmt.Errorf("it sent a bad control packet: %+v in %d bytes", c, len(packet)))
	}
}

func (p *peer) dispatch(c *control, payload []byte) bool {
	switch c.kind {
	case hello:
		return true
	case credit:
		return p.gainCredit(c.size)
	case fragment:
		return p.onFragment(c, payload)
	case data:
		return p.onData(c, payload)
	case clearSend, finish, withdrawn, refused:
		return p.onAnswer(c)
	case watch, suspicion:
		return p.onNews(c)
	case wake:
		p.onWake()
		return true
	case oneSided:
		return p.onOneSided(payload)
	case agreement:
		return p.onAgreementPiece(c, payload)
	case revoked, passOn:
		p.onRevocation(c)
		return true
	case departed:
		p.onDeparture(c)
		return true
	case expel:
		p.onExpel()
		return true
	case abort:
		p.onAbort(c)
		return true
	case askTime, tellTime:
		p.onClockPacket(c)
		return true
	case cancel:
		p.onCancel(c.send)
		return true
	}
	return p.onClosePacket(c)
}
