package pml

import (
	"time"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// In a rendezvous only an envelope travels at first. Once a receive matches it, the
// data moves in one of two ways. The receiver reads the sender's memory and answers
// "finish". Or it answers "clear to send", and the sender streams the data in packets. Reading needs
// both buffers to be contiguous, and may fail; streaming always works.

func (p *peer) startRendezvous(o *op, env matching.Envelope) bool {
	env.Kind = kindRendezvous
	if o.style == blocking || o.sendMode != Buffered && p.engine.waitPredictor.noteStart() {
		env.Kind = kindAwaitedRendezvous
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
	if p.lacksCredit(o.buf.Size()) {
		p.engine.creditStalls++
	}
	p.markOffered(o, kindRendezvous)
	return true
}

// expose lets the peer read the buffer of a send, if that is possible and worth it.
func (p *peer) expose(o *op) {
	b, contiguous := o.buf.Bytes()
	if o.exposed || !contiguous || len(b) < p.minRead || p.remote == nil {
		return
	}
	if key, err := p.remote.Expose(b); err == nil {
		o.key, o.exposed = key, true
	}
}

func (p *peer) revoke(o *op) {
	if !o.exposed {
		return
	}
	if p.lost == nil {
		p.remote.Revoke(o.key)
	}
	o.exposed = false
}

// markOffered takes a send out of the queue once its envelope has left.
func (p *peer) markOffered(o *op, kind uint8) {
	p.sends.Remove(&o.node)
	o.state, o.envelope.Kind = offered, kind
}

// onAnswer takes the receiver's one answer to an offered send.
func (p *peer) onAnswer(c *control) bool {
	o := p.engine.slots.find(c.send)
	if o == nil || o.peer != p || o.state != offered {
		return false
	}
	size, rendezvous := o.buf.Size(), o.envelope.Kind == kindRendezvous
	switch c.kind {
	case withdrawn:
		return p.onWithdrawn(o)
	case refused:
		p.endSend(o, neverReceived(o))
	case finish:
		o.noteMoving(time.Duration(c.offset))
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
		o.noteMoving(0)
		p.sent[byStream].add(size)
		o.state, o.receiver, o.total = streaming, c.recv, int(c.size)
		p.streams.Push(&o.node, o)
		p.sendQueued()
	}
	return true
}

func (p *peer) stream(o *op) bool { return p.sendPiece(o, control{kind: data, recv: o.receiver}) }

// acceptRendezvous fetches as much of a matched rendezvous as the buffer holds.
func (p *peer) acceptRendezvous(o *op, env matching.Envelope, key []byte) {
	if p.lost != nil {
		o.completeWith(p.lost)
		return
	}
	o.extend()
	o.envelope, o.total = env, o.status.Stored
	b, contiguous := o.buf.Bytes()
	readable := contiguous && len(key) > 0 && p.remote != nil
	if readable && p.tuner != nil && env.Kind == kindAwaitedRendezvous && !p.inExchange() {
		readable = p.tuner.class(o.total).choose() == byReading
	}
	switch {
	case o.total == 0:
		p.endRead(o)
	case readable && p.remote.Read(b[:o.total], decodeKey(key), o.id) == nil:
		o.state = reading
		p.pendingReads++
		if p.tuner != nil {
			p.tuner.startRead(cpu.Now(), p.pendingReads > 1)
		}
	default:
		p.askForStream(o)
	}
}

// inExchange reports whether the link finds that this rank sends long messages while it receives
// others. It then always reads.
func (p *peer) inExchange() bool {
	link, ok := p.remote.(interface{ InExchange() bool })
	return ok && link.InExchange()
}

// onReadDone ends a read of the sender's memory. After a failure the data is streamed instead.
func (e *Engine) onReadDone(id mtl.ID, err error) {
	o := e.slots.find(id)
	p := o.peer
	p.pendingReads--
	if err != nil {
		p.askForStream(o)
		return
	}
	if p.tuner != nil {
		p.tuner.endRead(cpu.Now(), o.total)
	}
	p.endRead(o)
}

func (p *peer) endRead(o *op) {
	p.sendControl(control{kind: finish, send: o.envelope.SendID, offset: o.timeMoving()})
	o.endRecv()
}

func (p *peer) askForStream(o *op) {
	o.state = cleared
	p.sendControl(control{kind: clearSend, send: o.envelope.SendID, recv: o.id, size: int64(o.total)})
}

func (p *peer) onData(c *control, payload []byte) bool {
	o := p.engine.slots.find(c.recv)
	if o == nil || o.peer != p || o.state != cleared || c.offset != int64(o.moved) || len(payload) > o.total-o.moved {
		return false
	}
	p.unpackPiece(o, payload)
	p.engine.driver.NotePiece()
	if o.moved += len(payload); o.moved == o.total {
		o.endRecv()
	}
	return true
}

// unpackPiece stores a piece of a stream, and times the second piece for the tuner. The first
// may come from a cache that the sender has had time to prepare, and the last may be short.
func (p *peer) unpackPiece(o *op, payload []byte) {
	_, contiguous := o.buf.Bytes()
	p.noteStreamed(len(payload))
	if isSecond := o.moved == len(payload); p.tuner == nil || !contiguous || !isSecond {
		unpack(o.buf, o.moved, payload)
		return
	}
	began := cpu.Now()
	unpack(o.buf, o.moved, payload)
	addSample(&p.tuner.class(o.total).copy, len(payload), cpu.Now()-began)
}

func (p *peer) noteStreamed(bytes int) {
	if p.tuner != nil {
		p.tuner.streamed += bytes
	}
}
