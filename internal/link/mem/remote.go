package mem

import (
	"errors"
	"maps"
	"slices"

	"github.com/weft-hpc/weft/mtl"
)

// maxPiece is the most that one Poll copies.
const maxPiece = 256 << 10

var errBadKey = errors.New("the key does not cover the read")

type exposure struct {
	to  mtl.Peer
	buf []byte
}

type read struct {
	conn *conn
	dst  []byte
	key  uint64
	done int
	id   mtl.ID
}

func (c *conn) Expose(b []byte) (mtl.Key, error) {
	box := c.link.box
	box.mu.Lock()
	defer box.mu.Unlock()
	box.lastKey++
	box.exposed[box.lastKey] = exposure{c.to, b}
	return mtl.Key{box.lastKey}, nil
}

func (c *conn) Revoke(k mtl.Key) {
	box := c.link.box
	box.mu.Lock()
	defer box.mu.Unlock()
	delete(box.exposed, k[0])
}

func (c *conn) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	if c.lost {
		return errClosed
	}
	c.link.reads = append(c.link.reads, read{conn: c, dst: dst, key: k[0], id: id})
	return nil
}

// copyPiece advances the oldest read.
func (l *link) copyPiece() {
	r := &l.reads[0]
	err := r.advance()
	if id := r.id; err != nil || r.done == len(r.dst) {
		*r = read{}
		l.reads = l.reads[1:]
		l.sink.Done(id, err)
	}
}

// advance copies under the owner's lock, so that nothing is read once revoked.
func (r *read) advance() error {
	box := r.conn.box
	box.mu.Lock()
	defer box.mu.Unlock()
	src := box.exposed[r.key]
	if src.to != r.conn.link.self || len(src.buf) < len(r.dst) {
		return errBadKey
	}
	r.done += copy(r.dst[r.done:min(r.done+maxPiece, len(r.dst))], src.buf[r.done:])
	return nil
}

func (l *link) releaseMemory(peer mtl.Peer) {
	l.reads = slices.DeleteFunc(l.reads, func(r read) bool { return r.conn.to == peer })
	l.box.mu.Lock()
	defer l.box.mu.Unlock()
	maps.DeleteFunc(l.box.exposed, func(_ uint64, e exposure) bool { return e.to == peer })
}
