package mem

import (
	"errors"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/mtl"
)

// maxPiece is the most that one Poll copies.
const maxPiece = 256 << 10

var errBadKey = errors.New("the key does not cover the transfer")

// exposure is a buffer that one peer may read, or that every peer may read and write.
type exposure struct {
	to  mtl.Peer
	buf []byte
}

const everyPeer mtl.Peer = -1

// transfer is a read, a get or a put.
type transfer struct {
	conn      *conn
	buf       []byte // what is left of this rank's buffer
	write     bool
	key       uint64
	exposedTo mtl.Peer // what the exposure must say
	offset    int      // of buf's counterpart in the exposure
	id        mtl.ID
}

func (c *conn) Expose(b []byte) (mtl.Key, error) { return c.link.box.expose(exposure{c.to, b}), nil }

func (c *conn) Revoke(k mtl.Key) { c.link.box.revoke(k) }

func (c *conn) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	return c.start(transfer{buf: dst, key: k[0], exposedTo: c.link.self, id: id})
}

func (b *mailbox) expose(e exposure) mtl.Key {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.lastKey++
	b.exposed[b.lastKey] = e
	return mtl.Key{b.lastKey}
}

func (b *mailbox) revoke(k mtl.Key) {
	b.mu.Lock()
	defer b.mu.Unlock()
	delete(b.exposed, k[0])
}

func (c *conn) start(t transfer) error {
	if c.lost {
		return errClosed
	}
	t.conn = c
	c.link.transfers = append(c.link.transfers, t)
	return nil
}

// copyPiece advances the oldest transfer.
func (l *link) copyPiece() {
	t := &l.transfers[0]
	err := t.advance()
	if id := t.id; err != nil || len(t.buf) == 0 {
		*t = transfer{}
		l.transfers = l.transfers[1:]
		l.sink.Done(id, err)
	}
}

// advance copies under the owner's lock, so that nothing is touched once revoked.
func (t *transfer) advance() error {
	box := t.conn.box
	box.mu.Lock()
	defer box.mu.Unlock()
	e := box.exposed[t.key]
	if e.to != t.exposedTo || t.offset < 0 || t.offset > len(e.buf)-len(t.buf) {
		return errBadKey
	}
	dst, src := t.buf[:min(len(t.buf), maxPiece)], e.buf[t.offset:]
	if t.write {
		dst, src = src, dst
	}
	n := copy(dst, src)
	t.buf, t.offset = t.buf[n:], t.offset+n
	return nil
}

func (l *link) releaseMemory(peer mtl.Peer) {
	l.transfers = slices.DeleteFunc(l.transfers, func(t transfer) bool { return t.conn.to == peer })
	l.box.mu.Lock()
	defer l.box.mu.Unlock()
	maps.DeleteFunc(l.box.exposed, func(_ uint64, e exposure) bool { return e.to == peer })
}
