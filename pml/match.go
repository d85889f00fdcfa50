package pml

import (
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Matched implements [matching.Handler].
func (u *upcalls) Matched(id mtl.ID, from mtl.Peer, env matching.Envelope, payload []byte) {
	o := u.slots.all[uint32(id)].op
	o.status.Tag, o.status.Bytes = tagOf(env.Bits), int(env.Len)
	if p := o.peer; p != nil && o.role == receiving && env.Kind == kindEager && env.Len == int64(len(payload)) {
		p.envelopesIn++
		o.receiveWhole(payload)
	} else {
		o.matched(from, env, payload)
	}
}

func (o *op) matched(from mtl.Peer, env matching.Envelope, payload []byte) {
	o.status.Stored = o.status.Bytes
	if o.peer == nil && !o.bind(int(from)) {
		return
	}
	switch p := o.peer; {
	case o.role == peeking && env.Len >= 0:
		o.engine.complete(o, nil)
	case !wellFormed(env, len(payload), p.window):
		p.reject(o, badEnvelope(env, len(payload)))
	case o.role == receiving:
		p.envelopesIn++
		p.receive(o, env, payload)
	default:
		p.envelopesIn++
		o.engine.claim(o, env, payload)
	}
}

// bind gives a wildcard the sender that it matched, or fails it.
func (o *op) bind(from int) (member bool) {
	o.peer = o.engine.peer(from)
	if o.status.Source, member = o.comm.rankOf(from); !member {
		o.peer.reject(o, errors.New("it sent on a communicator that it is not in"))
	}
	return member
}

func badEnvelope(env matching.Envelope, payload int) error {
	return fmt.Errorf("it sent a bad envelope: %+v with %d bytes", env, payload)
}

func (e *Engine) onMissed(id mtl.ID) {
	o := e.slots.find(id)
	if o.err == nil {
		o.err = errNothing
	}
	e.complete(o, o.err)
}

// reject fails a receive whose peer broke the protocol, before any of its memory was lent.
func (p *peer) reject(o *op, why error) {
	p.route.Drop(why)
	o.status.Bytes, o.status.Stored = 0, 0
	p.engine.complete(o, p.engine.cfg.PeerError(p.rank, why))
}

// receive starts to move a matched message into o's buffer.
func (p *peer) receive(o *op, env matching.Envelope, payload []byte) {
	o.status.Stored = min(o.status.Bytes, o.buf.Size())
	switch {
	case env.Kind >= kindReady:
		p.acceptReady(o, env, payload)
	case len(payload) < o.status.Bytes:
		o.buf.UnpackAt(payload, 0)
		p.assemble(o, env.Send, len(payload))
	case env.Kind == kindSync:
		o.receiveWhole(payload)
		p.tell(control{kind: finish, send: env.Send})
	default:
		o.receiveWhole(payload)
	}
}

// receiveWhole takes a message that came with its envelope.
func (o *op) receiveWhole(message []byte) {
	if b, contiguous := o.buf.Bytes(); contiguous {
		o.status.Stored = copy(b, message) // saves short messages a call
	} else {
		o.status.Stored = o.buf.UnpackAt(message, 0)
	}
	o.peer.repay(o.status.Bytes)
	o.engine.endRecv(o)
}

// endRecv completes a receive that has all it can hold.
func (e *Engine) endRecv(o *op) {
	if e.received.add(o.status.Bytes); o.status.Stored < o.status.Bytes {
		e.complete(o, truncated(o.status))
	} else {
		e.complete(o, nil)
	}
}
