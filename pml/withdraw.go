package pml

import "github.com/weft-hpc/weft/mtl"

// withdraw ends an operation with the given error if it is still unmatched, now
// or once the peer or the transport has answered. A matched one runs to its end.
func (o *op) withdraw(why error) {
	if o.withdrawing() {
		return
	}
	switch {
	case o.state == delegated:
		o.task.withdraw()
	case o.state == queued:
		o.peer.endSend(o, why)
	case o.state == offered:
		o.withdrawReason = why
		o.peer.sendControl(control{kind: cancel, send: o.id})
	case o.state == posted && o.waitsForMatch():
		o.extend()
		o.withdrawReason = why
		o.engine.transport.Unlink(o.ticket)
	}
}

// onCancel takes a sender's request to withdraw a send. If the send has matched already, no
// answer is needed, since the match brings its own.
func (p *peer) onCancel(send mtl.ID) {
	if p.route.Withdraw(send) {
		p.envelopesIn++
		p.sendControl(control{kind: withdrawn, send: send})
	} else if p.engine.closing {
		p.releaseAtClose(send)
	}
}

// releaseAtClose frees a sender whose message a matched probe has taken, since no call can
// receive it any more.
func (p *peer) releaseAtClose(send mtl.ID) {
	e := p.engine
	for o := range e.claims.All {
		if o.peer == p && o.envelope.SendID == send {
			e.claims.Remove(&o.node)
			p.refuse(o.envelope)
			return
		}
	}
}

func (p *peer) onWithdrawn(o *op) bool {
	if !o.withdrawing() || o.envelope.Kind == kindSync && !p.gainCredit(p.cost(o.buf.Size())) {
		return false
	}
	p.endSend(o, o.withdrawReason)
	return true
}
