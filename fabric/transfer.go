//go:build cgo

package fabric

import (
	"fmt"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// maxBusyTransfers is the most transfers with one peer that the provider has at once.
const maxBusyTransfers = 16

// transfers holds the pending transfers with one peer.
type transfers struct {
	queue []*transfer
	busy  int    // with the provider
	ended uint32 // counts the pieces that have completed
}

// transfer is one read or write of a peer's memory. A long one is made in several pieces.
type transfer struct {
	pinnedBuffer
	op    ofi.Op
	port  *port
	id    mtl.ID
	stage transferStage

	rest         []byte // the part of the buffer that has not yet been moved
	key, address uint64 // where the counterpart of rest is at the peer
}

type transferStage uint8

const (
	reading transferStage = iota
	writing
	flushing // the last byte written is being read back; see [provider.flushesByRead]
)

// Read implements [mtl.Remote].
func (r remote) Read(dst []byte, k mtl.Key, id mtl.ID) error { return r.Get(dst, k, 0, id) }

// Get implements [mtl.Accessor].
func (r remote) Get(dst []byte, k mtl.Key, offset int, id mtl.ID) error {
	return r.start(reading, dst, k, offset, id)
}

// Put implements [mtl.Accessor].
func (r remote) Put(src []byte, k mtl.Key, offset int, id mtl.ID) error {
	return r.start(writing, src, k, offset, id)
}

func (r remote) start(stage transferStage, b []byte, k mtl.Key, offset int, id mtl.ID) error {
	p, _ := r.Port().(*port)
	if p == nil || r.Err() != nil {
		return errNotOpen
	}
	if offset < 0 || uint64(offset)+uint64(len(b)) > k[keyLength] {
		return fmt.Errorf("a transfer of %d bytes at offset %d of a buffer of %d", len(b), offset, k[keyLength])
	}
	access := ofi.ReadInto
	if stage == writing {
		access = ofi.WriteFrom
		if err := r.e.prepareFlush(); err != nil {
			return err
		}
	}
	t := r.e.newTransfer()
	if err := r.e.pin(&t.pinnedBuffer, b, access); err != nil {
		r.e.memory.freeTransfers = append(r.e.memory.freeTransfers, t)
		return err
	}
	t.port, t.id, t.stage, t.rest, t.key, t.address = p, id, stage, b, k[keyRegion], k[keyAddress]+uint64(offset)
	p.transfers.queue = append(p.transfers.queue, t)
	p.pushTransfers()
	return nil
}

// prepareFlush makes the byte that all flushing reads fill, if the provider needs one.
func (e *endpoint) prepareFlush() error {
	m := &e.memory
	if m.flushByte != nil || !e.provider.flushesByRead() {
		return nil
	}
	b := make([]byte, 1)
	err := e.pin(&m.flushPin, b, ofi.ReadInto)
	if err == nil {
		m.flushByte = b
	}
	return err
}

func (e *endpoint) newTransfer() (t *transfer) {
	m := &e.memory
	if n := len(m.freeTransfers); n > 0 {
		t, m.freeTransfers = m.freeTransfers[n-1], m.freeTransfers[:n-1]
		return t
	}
	t = new(transfer)
	t.op = e.dev.newOp(t)
	m.transfers = append(m.transfers, t)
	return t
}

func (t *transfer) free() {
	if t.rest = nil; t.unpin() {
		t.port.e.memory.freeTransfers = append(t.port.e.memory.freeTransfers, t)
	}
}

func (t *transfer) piece() []byte {
	return t.rest[:min(uint64(len(t.rest)), t.port.e.dev.info.MaxMessage, mesh.MaxRead)]
}

// post offers the provider the next piece.
func (t *transfer) post() (taken bool, err error) {
	e, peer := t.port.e, t.port.addr
	switch t.stage {
	case writing:
		return e.dev.Write(t.piece(), t.region, peer, t.address, t.key, t.op)
	case flushing:
		return e.dev.Read(t.rest, e.memory.flushPin.region, peer, t.address, t.key, t.op)
	}
	return e.dev.Read(t.piece(), t.region, peer, t.address, t.key, t.op)
}

// advance moves past the piece that has completed, and reports whether there is another.
func (t *transfer) advance() (more bool) {
	n := len(t.piece())
	t.rest, t.address = t.rest[n:], t.address+uint64(n)
	if e := t.port.e; len(t.rest) == 0 && t.stage == writing && e.provider.flushesByRead() {
		t.stage, t.rest, t.address = flushing, e.memory.flushByte, t.address-1
	}
	return len(t.rest) > 0
}

// Reads implements [mesh.LossyPort]. Writes count too, as the peer answers each.
func (p *port) Reads() (pending bool, ended uint32) {
	return p.transfers.busy+len(p.transfers.queue) > 0, p.transfers.ended
}

func (p *port) pushTransfers() {
	if _, refused := p.startTransfers(); refused {
		p.stall()
	}
}

func (p *port) startTransfers() (started int, refused bool) {
	for all := &p.transfers; len(all.queue) > 0 && all.busy < maxBusyTransfers && p.conn.Err() == nil; started++ {
		taken, err := all.queue[0].post()
		if err != nil {
			p.fail(err)
		}
		if !taken {
			return started, true
		}
		all.queue = all.queue[1:]
		all.busy++
	}
	return started, false
}

// complete loses the peer if the transfer failed, because most providers then drop the
// connection, and with it any frames on their way. It also discards a transfer with a peer
// that has given this rank up, whose program may have changed the buffer in the meantime.
func (t *transfer) complete(c ofi.Completion) {
	p, id := t.port, t.id
	p.transfers.busy--
	p.transfers.ended++
	if c.Code != 0 {
		call := "writing its memory"
		if t.stage == reading {
			call = "reading its memory"
		}
		p.fail(&ofi.Error{Call: call, Code: c.Code})
	}
	switch {
	case c.Code != 0 || p.conn.Dropped() || p.detach.stage != attached || p.e.closing:
		t.free()
		return
	case t.advance():
		p.transfers.queue = append(p.transfers.queue, t)
	default:
		t.free()
		p.e.sink.Done(id, nil)
	}
	p.pushTransfers()
}

func (p *port) dropQueuedTransfers() {
	for _, t := range p.transfers.queue {
		t.free()
	}
	p.transfers.queue = nil
}
