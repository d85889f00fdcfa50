package pml

import (
	"time"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// A rendezvous starts with a ready envelope. Once that is matched, the receiver
// reads the sender's memory and answers finish, or answers clear and the sender
// streams. Reading needs both buffers contiguous, and may fail; streaming always works.

func (p *peer) sendReady(o *op, env matching.Envelope) bool {
	if env.Kind = kindReady; o.manner != nonblocking {
		env.Kind = kindAwaited
	}
	p.expose(o)
	n := 0
	if o.exposed {
		n = keySize
	}
	room, ok := p.route.ReserveEnvelope(env, n)
	if !ok {
		return false
	}
	if o.exposed {
		encodeKey(room, o.key)
	}
	p.route.Commit(false)
	p.envelopesOut++
	if size := o.buf.Size(); size <= p.eager && !p.affords(size) {
		p.engine.creditStalls++
	}
	p.offer(o, kindReady)
	return true
}

func (p *peer) expose(o *op) {
	b, contiguous := o.buf.Bytes()
	if o.exposed || !contiguous || len(b) < p.read || p.remote == nil {
		return
	}
	// A stream from a peer that is busy reading would seem slow. So in an exchange,
	// either rank's wish to stream goes for both directions.
	if o.manner == exchanging && p.rivals != nil && p.rivals.duel(len(b)).prefersStream() {
		return
	}
	if key, err := p.remote.Expose(b); err == nil {
		o.key, o.exposed = key, true
	}
}

func (p *peer) revoke(o *op) {
	if o.exposed && p.lost == nil {
		p.remote.Revoke(o.key)
	}
	o.exposed = false
}

// offer takes a send whose envelope has left out of the queue, to await an answer.
func (p *peer) offer(o *op, kind uint8) {
	p.sends.Remove(&o.node)
	o.state, o.envelope.Kind = offered, kind
}

// onAnswer takes the receiver's one answer to an offered send.
func (p *peer) onAnswer(c *control) bool {
	o := p.engine.slots.find(c.send)
	if o == nil || o.peer != p || o.state != offered {
		return false
	}
	size, rendezvous := o.buf.Size(), o.envelope.Kind == kindReady
	switch c.kind {
	case withdrawn:
		return p.onWithdrawn(o)
	case refused:
		p.endSend(o, neverReceived(o))
	case finish:
		if o.exposed {
			p.sent[byRead].add(size)
		} else if rendezvous {
			p.sent[byStream].add(size)
		}
		p.endSend(o, nil)
	case clearSend:
		if !rendezvous || c.size == 0 || c.size > int64(size) {
			return false
		}
		p.revoke(o)
		p.sent[byStream].add(size)
		o.state, o.receiver, o.total = streaming, c.recv, int(c.size)
		p.streams.Push(&o.node, o)
		p.push()
	}
	return true
}

func (p *peer) stream(o *op) bool { return p.sendPiece(o, control{kind: data, recv: o.receiver}) }

// acceptReady fetches as much of a matched rendezvous as the buffer holds.
func (p *peer) acceptReady(o *op, env matching.Envelope, key []byte) {
	if p.lost != nil {
		p.engine.complete(o, p.lost)
		return
	}
	p.engine.extend(o)
	o.envelope, o.total = env, o.status.Stored
	b, contiguous := o.buf.Bytes()
	readable := contiguous && len(key) > 0 && p.remote != nil
	if contiguous && p.rivals != nil && env.Kind == kindAwaited && o.total >= p.read {
		o.began = time.Since(epoch)
		readable = readable && !p.rivals.duel(o.total).prefersStream()
	}
	switch {
	case o.total == 0:
		p.endRead(o)
	case readable && p.remote.Read(b[:o.total], decodeKey(key), o.id) == nil:
		o.state = reading
	default:
		p.askForStream(o)
	}
}

// endRendezvous completes a receive that was read or streamed.
func (p *peer) endRendezvous(o *op) {
	if o.began != 0 {
		p.rivals.duel(o.total).learn(o.state == cleared, o.total, time.Since(epoch)-o.began)
	}
	p.engine.endRecv(o)
}

func (e *Engine) onRead(id mtl.ID, err error) {
	if o := e.slots.find(id); err != nil {
		o.peer.askForStream(o)
	} else {
		o.peer.endRead(o)
	}
}

func (p *peer) endRead(o *op) {
	p.tell(control{kind: finish, send: o.envelope.Send})
	p.endRendezvous(o)
}

func (p *peer) askForStream(o *op) {
	o.state = cleared
	p.tell(control{kind: clearSend, send: o.envelope.Send, recv: o.id, size: int64(o.total)})
}

func (p *peer) onData(c *control, payload []byte) bool {
	o := p.engine.slots.find(c.recv)
	if o == nil || o.peer != p || o.state != cleared || c.offset != int64(o.moved) || len(payload) > o.total-o.moved {
		return false
	}
	o.buf.UnpackAt(payload, o.moved)
	p.engine.pieces++
	if o.moved += len(payload); o.moved == o.total {
		p.endRendezvous(o)
	}
	return true
}
