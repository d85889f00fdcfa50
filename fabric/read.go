//go:build cgo

package fabric

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

const (
	maxBusyReads = 16
	// readGrace is how long a provider gets to fail the reads from a peer that is gone.
	readGrace = time.Second
)

// reads are those from one peer.
type reads struct {
	queue     []*read
	busy      int       // with the provider
	ended     uint32    // pieces
	abandonAt time.Time // set when the peer is lost
}

// read is one [mtl.Remote.Read]. It goes in pieces if it is long.
type read struct {
	loan
	op   ofi.Op
	port *port
	id   mtl.ID

	rest         []byte // not yet filled
	key, address uint64 // of rest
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
	if err := r.e.lend(&rd.loan, dst, ofi.ReadInto); err != nil {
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
	if r.rest = nil; r.end() {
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
	for len(p.reads.queue) > 0 && p.reads.busy < maxBusyReads && p.way.Err() == nil {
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

// A read that fails costs the peer. Most providers drop the connection with it, and
// with that any frames on their way. One from a peer that has given this rank up does not
// count either: its provider goes on answering from a buffer that its caller has back.
func (r *read) complete(c ofi.Completion) {
	p, id, n := r.port, r.id, len(r.piece())
	p.reads.busy--
	p.reads.ended++
	if c.Code != 0 {
		p.fail(&ofi.Error{Call: "reading its memory", Code: c.Code})
	}
	switch {
	case c.Code != 0 || p.way.Dropped() || !p.reads.abandonAt.IsZero() || p.e.closing:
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

// Detach implements [mesh.Port]. libfabric cannot cancel a read or cut off one peer,
// so it waits for the reads under way. Those that a provider never ends are abandoned:
// soon if the peer is gone, and after the job's timeout if it may yet answer. Their
// buffers stay pinned until Close.
func (p *port) Detach() bool {
	if p.reads.abandonAt.IsZero() {
		grace := readGrace
		if p.way.Dropped() {
			grace = p.e.mesh.Timeout()
		}
		p.reads.abandonAt = time.Now().Add(grace)
		if p.e.provider.overTCP() && errors.Is(p.way.Err(), mesh.ErrUnreachable) {
			sever(socketAddress(p.e.name), socketAddress(p.name))
		}
	}
	return p.reads.busy == 0 || time.Now().After(p.reads.abandonAt)
}
