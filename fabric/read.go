//go:build cgo

package fabric

import (
	"fmt"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// maxBusyReads is the most reads from one peer that the provider has at once.
const maxBusyReads = 16

// reads holds the pending reads from one peer.
type reads struct {
	queue []*read
	busy  int    // with the provider
	ended uint32 // counts the pieces that have completed
}

// read is one [mtl.Remote.Read]. A long one is made in several pieces.
type read struct {
	pinnedBuffer
	op   ofi.Op
	port *port
	id   mtl.ID

	rest         []byte // the part of the buffer that is not yet filled
	key, address uint64 // where the data for rest is at the peer
}

// Read implements [mtl.Remote].
func (r remote) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	p, _ := r.Port().(*port)
	if p == nil || r.Err() != nil {
		return errNotOpen
	}
	if uint64(len(dst)) > k[keyLength] {
		return fmt.Errorf("a read of %d bytes from a buffer of %d", len(dst), k[keyLength])
	}
	rd := r.e.newRead()
	if err := r.e.pin(&rd.pinnedBuffer, dst, ofi.ReadInto); err != nil {
		r.e.memory.freeReads = append(r.e.memory.freeReads, rd)
		return err
	}
	rd.port, rd.id, rd.rest, rd.key, rd.address = p, id, dst, k[keyRegion], k[keyAddress]
	p.reads.queue = append(p.reads.queue, rd)
	p.pushReads()
	return nil
}

func (e *endpoint) newRead() (r *read) {
	m := &e.memory
	if n := len(m.freeReads); n > 0 {
		r, m.freeReads = m.freeReads[n-1], m.freeReads[:n-1]
		return r
	}
	r = new(read)
	r.op = e.dev.newOp(r)
	m.reads = append(m.reads, r)
	return r
}

func (r *read) free() {
	if r.rest = nil; r.unpin() {
		r.port.e.memory.freeReads = append(r.port.e.memory.freeReads, r)
	}
}

func (r *read) piece() []byte {
	return r.rest[:min(uint64(len(r.rest)), r.port.e.dev.info.MaxMessage, mesh.MaxRead)]
}

// Reads implements [mesh.LossyPort].
func (p *port) Reads() (pending bool, ended uint32) {
	return p.reads.busy+len(p.reads.queue) > 0, p.reads.ended
}

func (p *port) pushReads() {
	if _, refused := p.startReads(); refused {
		p.stall()
	}
}

func (p *port) startReads() (started int, refused bool) {
	for len(p.reads.queue) > 0 && p.reads.busy < maxBusyReads && p.conn.Err() == nil {
		r := p.reads.queue[0]
		taken, err := p.e.dev.Read(r.piece(), r.region, p.addr, r.address, r.key, r.op)
		if err != nil {
			p.fail(err)
		}
		if !taken {
			return started, true
		}
		p.reads.queue = p.reads.queue[1:]
		p.reads.busy++
		started++
	}
	return started, false
}

// complete loses the peer if the read failed, because most providers then drop the
// connection, and with it any frames on their way. It also discards a read from a peer that
// has given this rank up, whose program may have changed the buffer in the meantime.
func (r *read) complete(c ofi.Completion) {
	p, id, n := r.port, r.id, len(r.piece())
	p.reads.busy--
	p.reads.ended++
	if c.Code != 0 {
		p.fail(&ofi.Error{Call: "reading its memory", Code: c.Code})
	}
	switch {
	case c.Code != 0 || p.conn.Dropped() || p.detach.stage != attached || p.e.closing:
		r.free()
		return
	case n < len(r.rest):
		r.rest, r.address = r.rest[n:], r.address+uint64(n)
		p.reads.queue = append(p.reads.queue, r)
	default:
		r.free()
		p.e.sink.Done(id, nil)
	}
	p.pushReads()
}

func (p *port) dropQueuedReads() {
	for _, r := range p.reads.queue {
		r.free()
	}
	p.reads.queue = nil
}
