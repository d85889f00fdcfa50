package tcp

import (
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// conn is the [mtl.Conn] to one peer, and an [mtl.Remote].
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
	return p.expose(b), nil
}

func (c *conn) Revoke(k mtl.Key) {
	if p := c.port(); p != nil {
		p.revoke(k[0])
	}
}

func (c *conn) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	p := c.port()
	if p == nil {
		return errNotOpen
	}
	p.startRead(read{dst, k[0], id})
	return nil
}
