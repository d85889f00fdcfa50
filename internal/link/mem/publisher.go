package mem

import "github.com/weft-hpc/weft/mtl"

// Publish implements [mtl.Publisher].
func (l *link) Publish(b []byte) (mtl.Key, error) { return l.box.expose(exposure{everyPeer, b}), nil }

// Withdraw implements [mtl.Publisher].
func (l *link) Withdraw(k mtl.Key) { l.box.revoke(k) }

// Put implements [mtl.Accessor].
func (c *conn) Put(src []byte, k mtl.Key, offset int, id mtl.ID) error {
	return c.start(transfer{buf: src, write: true, key: k[0], exposedTo: everyPeer, offset: offset, id: id})
}

// Get implements [mtl.Accessor].
func (c *conn) Get(dst []byte, k mtl.Key, offset int, id mtl.ID) error {
	return c.start(transfer{buf: dst, key: k[0], exposedTo: everyPeer, offset: offset, id: id})
}
