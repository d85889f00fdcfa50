//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/mtl"
)

// A transfer reads or writes a peer's memory. It goes in pieces that the two devices can
// take, which end in order.
//
// The completion of a write says only that the peer's device has the data, which may still
// be on its way to memory. A later read on the same queue pair waits for it. So the last
// piece of a write reads its last byte back.
type transfer struct {
	id     mtl.ID
	write  bool
	lease  *lease
	rest   []byte // the part of the buffer that has not been posted
	remote uint64 // where the counterpart of rest is at the peer
	rkey   uint32

	unposted, unended int // pieces
}

// Read implements [mtl.Remote].
func (c *conn) Read(dst []byte, k mtl.Key, id mtl.ID) error { return c.Get(dst, k, 0, id) }

// Get implements [mtl.Accessor].
func (c *conn) Get(dst []byte, k mtl.Key, offset int, id mtl.ID) error {
	return c.start(&transfer{id: id, rest: dst}, k, offset)
}

// Put implements [mtl.Accessor].
func (c *conn) Put(src []byte, k mtl.Key, offset int, id mtl.ID) error {
	return c.start(&transfer{id: id, rest: src, write: true}, k, offset)
}

func (c *conn) start(t *transfer, k mtl.Key, offset int) error {
	p, _ := c.Port().(*queuePair)
	switch {
	case c.Err() != nil:
		return c.Err()
	case p == nil:
		return errors.New("verbs: transfer before the connection is made")
	case offset < 0 || uint64(offset)+uint64(len(t.rest)) > k[keyLength] || k[keyRKey] > math.MaxUint32:
		return fmt.Errorf("verbs: key %#x does not allow a transfer of %d bytes at offset %d", k, len(t.rest), offset)
	}
	if err := c.link.leaseFor(t); err != nil {
		return err
	}
	t.remote, t.rkey = k[keyAddress]+uint64(offset), uint32(k[keyRKey])
	if t.unposted = (len(t.rest)-1)/p.params.piece + 1; t.write {
		t.unposted++
	}
	t.unended = t.unposted
	p.transfers = append(p.transfers, t)
	if p.postTransfers() && !p.stalled {
		p.stalled = true
		c.link.stalled = append(c.link.stalled, p)
	}
	return nil
}

// leaseFor registers a transfer's buffer and, for the first write, the link's flushByte.
func (l *link) leaseFor(t *transfer) (err error) {
	if !t.write {
		t.lease, err = l.lease(t.rest, ibv.LocalWrite)
		return err
	}
	if l.flushLease == nil {
		l.flushByte = make([]byte, 1)
		if l.flushLease, err = l.lease(l.flushByte, ibv.LocalWrite); err != nil {
			return err
		}
	}
	t.lease, err = l.lease(t.rest, 0) // Every region may be read by its own device.
	return err
}

// postTransfers posts the pieces that there is room for, and reports whether any are left.
// It posts no more than the reads that the device runs at once, or sends would wait behind them.
func (p *queuePair) postTransfers() (left bool) {
	if p.conn.Err() != nil {
		return false
	}
	var batch [maxReads]ibv.Work
	n := 0
	for ; p.posting < len(p.transfers) && p.pieces < p.params.sending.ReadsOut && p.slots.claim(); n++ {
		t := p.transfers[p.posting]
		batch[n] = p.nextPiece(t)
		p.assignSlot(&batch[n], slot{transfer: t})
		p.pieces++
		if t.unposted--; t.unposted == 0 {
			p.posting++
		}
	}
	if n > 0 {
		p.post(batch[:n])
	}
	return p.posting < len(p.transfers)
}

func (p *queuePair) nextPiece(t *transfer) ibv.Work {
	if l := p.link; len(t.rest) == 0 {
		return ibv.Work{Flags: ibv.Read, Addr: ibv.Address(l.flushByte), LKey: l.flushLease.region.LKey, Remote: t.remote - 1, RKey: t.rkey, Len: 1}
	}
	size := min(len(t.rest), p.params.piece)
	w := ibv.Work{Flags: ibv.Read, Addr: ibv.Address(t.rest), LKey: t.lease.region.LKey, Remote: t.remote, RKey: t.rkey, Len: uint32(size)}
	if t.write {
		w.Flags = ibv.Write
	}
	t.rest, t.remote = t.rest[size:], t.remote+uint64(size)
	return w
}

func (p *queuePair) pieceEnded(t *transfer) {
	if t.unended--; t.unended > 0 {
		return
	}
	p.transfers[0] = nil
	p.transfers = p.transfers[1:]
	p.posting--
	t.lease.end()
	p.link.sink.Done(t.id, nil)
}
