package mtltest

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// withOptionalInterfaces returns c with the optional interfaces that its inner Conn has.
func (c *faultyConn) withOptionalInterfaces() mtl.Conn {
	remote, isRemote := c.inner.(mtl.Remote)
	_, isInjector := c.inner.(matching.Injector)
	accessor, isAccessor := c.inner.(mtl.Accessor)
	switch {
	case isRemote && isAccessor && isInjector:
		return struct {
			faultyAccessor
			matching.Injector
		}{faultyAccessor{faultyRemote{c, remote}, accessor}, faultyInjector{c}}
	case isRemote && isAccessor:
		return faultyAccessor{faultyRemote{c, remote}, accessor}
	case isRemote && isInjector:
		return struct {
			faultyRemote
			matching.Injector
		}{faultyRemote{c, remote}, faultyInjector{c}}
	case isRemote:
		return faultyRemote{c, remote}
	case isInjector:
		return faultyInjector{c}
	}
	return c
}

type faultyInjector struct{ *faultyConn }

func (c faultyInjector) Inject(first, second uint64, body []byte, more bool) bool {
	room := c.Reserve(16 + len(body))
	if room == nil {
		return false
	}
	binary.LittleEndian.PutUint64(room, first)
	binary.LittleEndian.PutUint64(room[8:], second)
	copy(room[16:], body)
	c.enqueue(outgoingPacket{data: room, injected: true}, more)
	return true
}

type faultyRemote struct {
	*faultyConn
	remote mtl.Remote
}

func (c faultyRemote) fails() bool { return !c.link.step() || !c.alive() || c.link.oneIn(8) }

func (c faultyRemote) Expose(b []byte) (mtl.Key, error) {
	if c.fails() {
		return mtl.Key{}, errInjected
	}
	return c.remote.Expose(b)
}

func (c faultyRemote) Revoke(k mtl.Key) {
	if c.link.step() && !c.innerLost {
		c.remote.Revoke(k)
	}
}

func (c faultyRemote) Read(dst []byte, k mtl.Key, id mtl.ID) error {
	return c.read(dst, id, func() error { return c.remote.Read(dst, k, id) })
}

// read fails a transfer into dst in one of two ways, or starts it on the inner link.
func (c faultyRemote) read(dst []byte, id mtl.ID, start func() error) error {
	if c.fails() {
		return errInjected
	}
	if c.link.oneIn(8) {
		overwrite(dst[:c.link.rand.IntN(len(dst)+1)])
		c.delay(event{done: id, err: errInjected})
		c.link.sink.Wake()
		return nil
	}
	err := start()
	if err == nil {
		c.link.transfers[id] = faultyTransfer{conn: c.faultyConn}
	}
	return err
}
