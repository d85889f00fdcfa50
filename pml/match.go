package pml

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Matched implements [matching.Handler]. It gives a posted receive or probe the envelope
// that the transport has found for it, and the bytes that came in the same packet.
func (u *upcalls) Matched(id mtl.ID, from mtl.Peer, env matching.Envelope, payload []byte) {
	o := u.slots.all[uint32(id)].op
	o.status.Tag, o.status.Bytes, o.status.Stored = tagOf(env.Bits), int(env.Len), int(env.Len)
	if o.peer == nil && !o.bindSource(int(from)) {
		return
	}
	switch p := o.peer; {
	case o.role == probing && env.Len >= 0:
		o.complete()
	case o.role == measuring:
		o.claimIfAllocatable(from, env)
	case !wellFormed(env, len(payload), p.window):
		p.reject(o, badEnvelope(env, len(payload)))
	case o.role == receiving:
		p.envelopesIn++
		o.receive(env, payload)
	default:
		p.envelopesIn++
		o.claim(env, payload)
	}
}

// bindSource gives a receive from AnySource the sender that it matched. It fails the
// receive, and reports false, if that rank is not in the communicator.
func (o *op) bindSource(from int) (member bool) {
	o.peer = o.engine.peer(from)
	if o.status.Source, member = o.comm.rankOf(from); !member {
		o.peer.reject(o, errors.New("it sent on a communicator that it is not in"))
	}
	return member
}

func badEnvelope(env matching.Envelope, payload int) error {
	return fmt.Errorf("it sent a bad envelope: %+v with %d bytes", env, payload)
}

// onMissed ends a post that was withdrawn, or that did not wait and found nothing.
func (e *Engine) onMissed(id mtl.ID) {
	o := e.slots.find(id)
	err := o.failure()
	if err == nil {
		err = errNothing
	}
	o.completeWith(err)
}

// reject fails a receive whose peer broke the protocol, before any of its memory was lent.
func (p *peer) reject(o *op, why error) {
	p.route.Drop(why)
	o.status.Bytes, o.status.Stored = 0, 0
	o.completeWith(p.engine.cfg.PeerError(p.rank, why))
}

// receive starts to move a matched message into o's buffer, and completes o if the whole
// message came with its envelope.
func (o *op) receive(env matching.Envelope, payload []byte) {
	p := o.peer
	o.status.Stored = min(o.status.Bytes, o.buf.Size())
	if env.Kind >= kindReady {
		p.acceptRendezvous(o, env, payload)
		return
	}
	if b, contiguous := o.buf.Bytes(); contiguous {
		copy(b, payload) // This saves a short message the call below.
	} else {
		o.buf.UnpackAt(payload, 0)
	}
	if len(payload) < o.status.Bytes {
		p.assemble(o, env.Send, len(payload))
		return
	}
	if env.Kind == kindSync {
		p.sendControl(control{kind: finish, send: env.Send})
	}
	p.repay(len(payload))
	o.endRecv()
}

// endRecv completes a receive that has all that its buffer can hold.
func (o *op) endRecv() {
	o.engine.received.add(o.status.Bytes)
	if o.complete(); o.status.Stored < o.status.Bytes {
		o.fail(truncated(o))
	}
}
