//go:build cgo

package verbs

import (
	"fmt"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// The words of an [mtl.Key].
const (
	keyAddress = iota
	keyLength
	keyRKey
	keySerial // finds the lease, in its owner's keyring
)

// keyring holds the leases of the buffers that peers have keys to.
type keyring struct {
	leases     map[uint64]*lease
	lastSerial uint64
}

func (r *keyring) add(b []byte, l *lease) mtl.Key {
	if r.leases == nil {
		r.leases = make(map[uint64]*lease)
	}
	r.lastSerial++
	r.leases[r.lastSerial] = l
	return mtl.Key{keyAddress: ibv.Address(b), keyLength: uint64(len(b)), keyRKey: uint64(l.region.RKey), keySerial: r.lastSerial}
}

func (r *keyring) end(k mtl.Key) {
	if l := r.leases[k[keySerial]]; l != nil {
		delete(r.leases, k[keySerial])
		l.end()
	}
}

func (r *keyring) endAll() {
	for _, l := range r.leases {
		l.end()
	}
	clear(r.leases)
}

// conn is an [mtl.Conn], an [mtl.Remote] and an [mtl.Accessor]. The exposures are its own
// and not the queue pair's, because they can begin before there is one.
type conn struct {
	*mesh.Conn
	link    *link
	exposed keyring
}

func (c *conn) Expose(b []byte) (mtl.Key, error) {
	if err := c.Err(); err != nil {
		return mtl.Key{}, err
	}
	lease, err := c.link.lease(b, ibv.RemoteRead)
	if err != nil {
		return mtl.Key{}, err
	}
	return c.exposed.add(b, lease), nil
}

func (c *conn) Revoke(k mtl.Key) { c.exposed.end(k) }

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
