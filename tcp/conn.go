package tcp

import (
	"errors"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

var errNotOpen = errors.New("the connection is not open")

// conn is the [mtl.Conn] to one peer. It is also an [mtl.Remote], an [mtl.Accessor] and a matching.Injector.
type conn struct{ *mesh.Conn }

// port returns nil before the connection is made, and after its loss.
func (c *conn) port() *port {
	p, _ := c.Port().(*port)
	return p
}

func (c *conn) Expose(b []byte) (mtl.Key, error) {
	p := c.port()
	if p == nil {
		return mtl.Key{}, errNotOpen
	}
	return p.link.addKey(&p.exposed, b), nil
}

func (c *conn) Revoke(k mtl.Key) {
	if p := c.port(); p != nil {
		p.revoke(k[0])
	}
}

func (c *conn) Read(dst []byte, k mtl.Key, id mtl.ID) error { return c.Get(dst, k, 0, id) }

func (c *conn) Get(dst []byte, k mtl.Key, offset int, id mtl.ID) error {
	return c.start(transfer{getRecord, dst, k[0], offset, id})
}

func (c *conn) Put(src []byte, k mtl.Key, offset int, id mtl.ID) error {
	return c.start(transfer{putRecord, src, k[0], offset, id})
}

func (c *conn) start(t transfer) error {
	p := c.port()
	if p == nil {
		return errNotOpen
	}
	p.start(t)
	return nil
}
