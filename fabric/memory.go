//go:build cgo

package fabric

import (
	"errors"
	"runtime"
	"sync"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/regcache"
	"github.com/weft-hpc/weft/mtl"
)

// memory tracks the caller's buffers that the provider may read or write.
type memory struct {
	registered   []*ofi.Region                // made by Register, and kept until Close
	cache        *regcache.Cache[*ofi.Region] // nil unless registering is costly
	exposures    map[uint64]*exposure
	publications map[uint64]*publication
	lastSerial   uint64
	retained     []*pinnedBuffer // revoked or withdrawn, but pinned until Close

	transfers     []*transfer // all that were ever made
	freeTransfers []*transfer
	flushByte     []byte // see [endpoint.prepareFlush]
	flushPin      pinnedBuffer
}

// pinnedBuffer keeps a buffer pinned, and registered if need be, for one transfer.
type pinnedBuffer struct {
	pin    runtime.Pinner
	region *ofi.Region
	own    bool                         // the region is for this transfer alone
	cached *regcache.Entry[*ofi.Region] // nil unless the region is the cache's
}

// exposure is a buffer that a peer may read.
type exposure struct {
	pinnedBuffer
	to *mesh.Conn
}

// These are the indexes of the words of an [mtl.Key].
const (
	keyRegion = iota
	keyAddress
	keyLength
	keySerial // tells exposures and publications apart, at their owner
)

// remote is a connection to a peer whose memory can be read and written.
type remote struct {
	*mesh.Conn
	e *endpoint
}

var errNotOpen = errors.New("the connection to the peer is not open")

// registeringIsCostly is false where it is cheap or never happens.
func (e *endpoint) registeringIsCostly() bool {
	return e.provider.RMA && (!e.provider.overTCP() || e.dev.needs(ofi.LocalRegions))
}

const localAccess = ofi.ReadInto | ofi.WriteFrom

func (e *endpoint) startCache(wake func()) {
	if !e.registeringIsCostly() {
		return
	}
	e.memory.cache = regcache.New(func(b []byte, exposed bool) (*ofi.Region, error) {
		if exposed {
			return e.register(b, localAccess|ofi.ReadByPeers)
		}
		return e.register(b, localAccess)
	}, wake)
}

// register empties the cache if that may be what leaves too little locked memory.
func (e *endpoint) register(b []byte, access ofi.Access) (*ofi.Region, error) {
	region, err := e.dev.register(b, access)
	if err != nil && e.memory.cache != nil && e.memory.cache.Trim() {
		return e.dev.register(b, access)
	}
	return region, err
}

// Register implements [mtl.Registrar]. A peer that is given a key to part of b could
// read the rest.
func (e *endpoint) Register(b []byte) error {
	if len(b) == 0 || e.stopped || !e.registeringIsCostly() {
		return nil
	}
	region, err := e.register(b, localAccess|ofi.ReadByPeers)
	if err != nil {
		return e.explain(err)
	}
	e.memory.registered = append(e.memory.registered, region)
	return nil
}

// pin makes b ready for a transfer, unless Register has done so.
func (e *endpoint) pin(p *pinnedBuffer, b []byte, access ofi.Access) error {
	for _, region := range e.memory.registered {
		if region.Covers(b) {
			p.region = region
			return nil
		}
	}
	if exposed := access == ofi.ReadByPeers; exposed || e.dev.needs(ofi.LocalRegions) {
		if e.memory.cache != nil {
			p.cached = e.memory.cache.Acquire(b, exposed)
		}
		if p.cached == nil {
			return e.pinInOwnRegion(p, b, access)
		}
		p.region = p.cached.Region
	}
	p.pin.Pin(&b[0])
	return nil
}

func (e *endpoint) pinInOwnRegion(p *pinnedBuffer, b []byte, access ofi.Access) (err error) {
	p.pin.Pin(&b[0])
	if p.region, err = e.register(b, access); err != nil {
		p.pin.Unpin()
		return e.explain(err)
	}
	p.own = true
	return nil
}

// closeRegion reports false if the provider refuses to close the region.
func (p *pinnedBuffer) closeRegion() bool { return !p.own || p.region.Close() == nil }

// unpin closes the region and unpins the buffer. It reports false if both must last until Close.
func (p *pinnedBuffer) unpin() bool {
	if !p.closeRegion() {
		return false
	}
	if p.cached != nil {
		p.cached.Release()
	}
	p.pin.Unpin()
	p.region, p.own, p.cached = nil, false, nil
	return true
}

// Expose implements [mtl.Remote].
func (r remote) Expose(b []byte) (mtl.Key, error) {
	if r.Port() == nil || r.Err() != nil {
		return mtl.Key{}, errNotOpen
	}
	x, m := &exposure{to: r.Conn}, &r.e.memory
	if err := r.e.pin(&x.pinnedBuffer, b, ofi.ReadByPeers); err != nil {
		return mtl.Key{}, err
	}
	if m.exposures == nil {
		m.exposures = make(map[uint64]*exposure)
	}
	key := m.newKey(x.region, b)
	m.exposures[key[keySerial]] = x
	return key, nil
}

func (m *memory) newKey(r *ofi.Region, b []byte) mtl.Key {
	m.lastSerial++
	return mtl.Key{keyRegion: r.Key(), keyAddress: r.Address(b), keyLength: uint64(len(b)), keySerial: m.lastSerial}
}

// retain closes a buffer's region if it can, and keeps the buffer pinned until Close.
func (m *memory) retain(p *pinnedBuffer) {
	if p.closeRegion(); p.cached != nil {
		p.cached.Retire()
	}
	m.retained = append(m.retained, p)
}

// Revoke implements [mtl.Remote].
func (r remote) Revoke(k mtl.Key) {
	m, id := &r.e.memory, k[keySerial]
	if x := m.exposures[id]; x != nil {
		delete(m.exposures, id)
		if !x.unpin() {
			m.retain(&x.pinnedBuffer)
		}
	}
}

// revokeAll ends the exposures to a lost peer. Closing a region refuses new reads, but does
// not stop the answer to one that has begun. So the buffers stay pinned until Close.
func (m *memory) revokeAll(to *mesh.Conn) {
	for id, x := range m.exposures {
		if x.to == to {
			delete(m.exposures, id)
			m.retain(&x.pinnedBuffer)
		}
	}
}

// leaked keeps buffers pinned for providers that failed to close, and so may yet use them.
var leaked struct {
	sync.Mutex
	all []memory
}

func (m *memory) leak() {
	leaked.Lock()
	defer leaked.Unlock()
	leaked.all = append(leaked.all, *m)
}

// unpinAll is called once the endpoint has closed, and the regions with it.
func (m *memory) unpinAll() {
	for _, x := range m.exposures {
		x.pin.Unpin()
	}
	for _, x := range m.retained {
		x.pin.Unpin()
	}
	for _, x := range m.publications {
		x.pin.Unpin()
	}
	for _, t := range m.transfers {
		t.pin.Unpin()
	}
	m.flushPin.pin.Unpin()
	if m.cache != nil {
		m.cache.Close()
	}
	*m = memory{}
}
