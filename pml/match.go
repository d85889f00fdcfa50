package pml

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// Matched implements [matching.Handler]. It gives a posted receive or probe the envelope
// that the transport has found for it, and the bytes that came in the same packet.
func (u *upcalls) Matched(id mtl.ID, from mtl.Peer, env matching.Envelope, payload []byte) {
	o := u.slots.all[uint32(id)].op // The id is from this rank's own Post, so it needs no check.
	o.status.Tag, o.status.Bytes = tagOf(env.Bits), int(env.Len)
	switch {
	case o.peer == nil:
		if o.bindSource(int(from)) {
			u.Matched(id, from, env, payload)
		}
	case o.role != receiving && o.role != discarding:
		o.answerProbe(env, payload)
	case isWholeEager(env, len(payload)):
		o.receiveWhole(payload)
	default:
		o.receiveInSteps(env, payload)
	}
}

// bindSource gives a receive from AnySource the sender that it matched. It fails the
// receive, and reports false, if that rank is not in the communicator.
func (o *op) bindSource(from int) (member bool) {
	o.peer = o.engine.peer(from)
	if o.role == sweeping { // It takes the messages of all communicators, even from other jobs.
		return true
	}
	if o.status.Source, member = o.comm.rankOf(from); !member {
		o.peer.reject(o, errors.New("it sent on a communicator that it is not in"))
	}
	return member
}

// rejectIfMalformed checks an envelope that came from a peer, and reports whether it failed o.
func (o *op) rejectIfMalformed(env matching.Envelope, payload []byte) bool {
	if wellFormed(env, len(payload), o.peer.window) {
		return false
	}
	o.peer.reject(o, fmt.Errorf("it sent a bad envelope: %+v with %d bytes", env, len(payload)))
	return true
}

// onMissed ends a post that was withdrawn, or that did not wait and found nothing.
func (e *Engine) onMissed(id mtl.ID) {
	o := e.slots.find(id)
	err := errNothing
	if o.withdrawing() {
		err = o.withdrawReason
	}
	o.completeWith(err)
}

// reject fails a receive whose peer broke the protocol, before any of its memory was lent.
func (p *peer) reject(o *op, why error) {
	p.route.Drop(why)
	o.status.Bytes, o.status.Stored = 0, 0
	o.completeWith(p.engine.cfg.PeerError(p.rank, why))
}

// receiveWhole completes a receive whose message came in the packet of its envelope.
func (o *op) receiveWhole(message []byte) {
	o.status.Stored = min(len(message), o.buf.Size())
	if b, contiguous := o.buf.Bytes(); contiguous && len(message) < cpu.MinLoopCopy {
		copy(b, message) // This saves a short message two calls.
	} else {
		unpack(o.buf, 0, message)
	}
	o.peer.noteWholeReceived(o.status.Bytes)
	o.endRecv()
}

// noteWholeReceived accounts for an eager message of one packet that has left matching.
func (p *peer) noteWholeReceived(size int) {
	p.envelopesIn++
	p.repay(size)
}

// receiveInSteps starts on a message for which more packets must pass, in one direction or both.
func (o *op) receiveInSteps(env matching.Envelope, payload []byte) {
	p := o.peer
	if o.rejectIfMalformed(env, payload) {
		return
	}
	if env.Kind == kindSync {
		p.sendControl(control{kind: finish, send: env.SendID})
		o.receiveWhole(payload)
		return
	}
	p.envelopesIn++
	o.noteMoving(0)
	o.status.Stored = min(o.status.Bytes, o.buf.Size())
	if env.Kind == kindEager {
		unpack(o.buf, 0, payload)
		p.assemble(o, env.SendID, len(payload))
	} else {
		p.acceptRendezvous(o, env, payload)
	}
}

// endRecv completes a receive that has all that its buffer can hold.
func (o *op) endRecv() {
	o.engine.received.add(o.status.Bytes)
	o.complete()
	if o.status.Stored < o.status.Bytes && o.role != discarding {
		o.fail(truncated(o))
	}
}
