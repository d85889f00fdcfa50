//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"math"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// The words of an [mtl.Key].
const (
	keyAddress = iota
	keyLength
	keyRKey
	keySerial // tells exposures apart, at their owner
)

// conn is an [mtl.Conn] and an [mtl.Remote]. The exposures are its own and not the
// queue pair's, because they can begin before there is one.
type conn struct {
	*mesh.Conn
	link    *link
	exposed map[uint64]*lease
	serial  uint64
}

func (c *conn) Expose(b []byte) (mtl.Key, error) {
	if err := c.Err(); err != nil {
		return mtl.Key{}, err
	}
	lease, err := c.link.lease(b, ibv.RemoteRead)
	if err != nil {
		return mtl.Key{}, err
	}
	c.serial++
	c.exposed[c.serial] = lease
	return mtl.Key{keyAddress: ibv.Address(b), keyLength: uint64(len(b)), keyRKey: uint64(lease.region.RKey), keySerial: c.serial}, nil
}

func (c *conn) Revoke(k mtl.Key) {
	if lease := c.exposed[k[keySerial]]; lease != nil {
		delete(c.exposed, k[keySerial])
		lease.end()
	}
}

func (c *conn) revokeAll() {
	for _, lease := range c.exposed {
		lease.end()
	}
	clear(c.exposed)
}

func (c *conn) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	p, _ := c.Port().(*queuePair)
	switch {
	case c.Err() != nil:
		return c.Err()
	case p == nil:
		return errors.New("verbs: read before the connection is made")
	case uint64(len(dst)) > k[keyLength] || k[keyRKey] > math.MaxUint32:
		return fmt.Errorf("verbs: key %#x does not allow a read of %d bytes", k, len(dst))
	}
	lease, err := c.link.lease(dst, ibv.LocalWrite)
	if err != nil {
		return err
	}
	p.reads = append(p.reads, &read{id: id, dst: dst, lease: lease, from: k[keyAddress], rkey: uint32(k[keyRKey])})
	if p.postReads() && !p.stalled {
		p.stalled = true
		c.link.stalled = append(c.link.stalled, p)
	}
	return nil
}

// A read goes in pieces that the two devices can take, which end in order.
type read struct {
	id    mtl.ID
	dst   []byte
	lease *lease
	from  uint64
	rkey  uint32

	posted, arrived int // bytes
}

// postReads posts the pieces that there is room for, and reports whether any are
// left. It posts no more than the device runs at once, or sends would wait behind them.
func (p *queuePair) postReads() (left bool) {
	if p.conn.Err() != nil {
		return false
	}
	var batch [maxReads]ibv.Work
	n := 0
	for ; p.posting < len(p.reads) && p.pieces < p.params.sending.ReadsOut && p.slots.claim(); n++ {
		r := p.reads[p.posting]
		size := min(len(r.dst)-r.posted, p.params.piece)
		batch[n] = ibv.Work{
			Flags: ibv.Read,
			Addr:  ibv.Address(r.dst[r.posted:]), LKey: r.lease.region.LKey,
			Remote: r.from + uint64(r.posted), RKey: r.rkey,
			Len: uint32(size),
		}
		p.assignSlot(&batch[n], slot{read: r})
		p.pieces++
		if r.posted += size; r.posted == len(r.dst) {
			p.posting++
		}
	}
	if n > 0 {
		p.post(batch[:n])
	}
	return p.posting < len(p.reads)
}

func (p *queuePair) pieceArrived(r *read) {
	if r.arrived += p.params.piece; r.arrived < len(r.dst) {
		return
	}
	p.reads[0] = nil
	p.reads = p.reads[1:]
	p.posting--
	r.lease.end()
	p.link.sink.Done(r.id, nil)
}

// lease says once why large messages are slower than they might be.
func (l *link) lease(b []byte, access ibv.Access) (*lease, error) {
	lease, err := l.registry.lease(b, access)
	if err != nil {
		return nil, l.cannotRegister(err)
	}
	return lease, nil
}

// Register implements [mtl.Registrar].
func (l *link) Register(b []byte) error {
	if len(b) == 0 {
		return nil
	}
	if err := l.registry.keep(b); err != nil {
		return l.cannotRegister(err)
	}
	return nil
}

func (l *link) cannotRegister(err error) error {
	err = fmt.Errorf("verbs: %w", l.device.explain(err))
	if !l.warned {
		l.warned = true
		l.log.Warn("cannot register more memory with the RDMA device, so messages are copied through the buffers it has", "cause", err)
	}
	return err
}
