package pml

import (
	"errors"

	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// assembly is an eager message that comes in several packets. Its envelope, which
// goes through matching, carries the bytes before start; control packets carry the
// rest. Either may be seen first.
type assembly struct {
	recv              *op
	early             []byte // This holds the fragments that came before a receive matched, at their offsets.
	start, next, size int    // the offsets of the first fragment, of the next one, and of the end
}

func (p *peer) sendFragment(o *op) bool {
	return p.sendPiece(o, control{kind: fragment, send: o.id, size: int64(o.total)})
}

// assembly finds or starts a message's record. It returns nil if the numbers
// disagree with it, or the peer could not have paid for the message.
func (p *peer) assembly(send mtl.ID, start, size int) *assembly {
	if a := p.assemblies[send]; a != nil {
		if a.size != size {
			return nil
		}
		return a
	}
	if start >= size || int64(size) > p.window || p.cost(size) > p.window-p.assembling {
		return nil
	}
	if p.assemblies == nil {
		p.assemblies = map[mtl.ID]*assembly{}
	}
	a := p.engine.assemblies.Get()
	*a = assembly{start: start, next: start, size: size}
	p.assemblies[send] = a
	p.assembling += p.cost(size)
	return a
}

func (p *peer) onFragment(c *control, payload []byte) bool {
	a := p.assembly(c.send, int(c.offset), int(c.size))
	if a == nil || int64(a.next) != c.offset || len(payload) > a.size-a.next {
		return false
	}
	if a.recv != nil {
		unpack(a.recv.buf, a.next, payload)
	} else {
		if a.early == nil {
			a.early = p.engine.bytes.Get(a.size)
		}
		cpu.CopyShared(a.early[a.next:], payload)
	}
	a.next += len(payload)
	p.engine.driver.NotePiece()
	p.endIfWhole(c.send, a)
	return true
}

// assemble joins a receive, which has the first start bytes, to the rest.
func (p *peer) assemble(o *op, send mtl.ID, start int) {
	a := p.assembly(send, start, o.status.Bytes)
	switch {
	case a == nil || a.start != start || a.recv != nil:
		p.reject(o, errors.New("it sent fragments that do not fit their envelope"))
		return
	case p.lost != nil && a.next < a.size:
		o.completeWith(p.lost)
		return
	}
	if a.early != nil {
		o.buf.UnpackAt(a.early[a.start:a.next], a.start)
		p.engine.bytes.Put(a.early)
	}
	o.state, a.recv, a.early = assembling, o, nil
	p.endIfWhole(send, a)
}

func (p *peer) endIfWhole(send mtl.ID, a *assembly) {
	if a.recv == nil || a.next < a.size {
		return
	}
	delete(p.assemblies, send)
	p.assembling -= p.cost(a.size)
	p.repay(a.size)
	a.recv.endRecv()
	a.recv = nil
	p.engine.assemblies.Put(a)
}
