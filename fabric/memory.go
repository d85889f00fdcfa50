//go:build cgo

package fabric

import (
	"errors"
	"runtime"
	"sync"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

// memory tracks the caller's buffers that the provider may read or write.
type memory struct {
	registered []*ofi.Region // made by Register, and kept until Close
	exposures  map[uint64]*exposure
	lastID     uint64
	retained   []*exposure // revoked, but pinned until Close
	reads      []*read     // all that were ever made
	freeReads  []*read
}

// pinnedBuffer keeps a buffer pinned, and registered if need be, for one transfer.
type pinnedBuffer struct {
	pin    runtime.Pinner
	region *ofi.Region
	own    bool // the region is for this transfer alone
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
	keyExposure
)

// remote is a connection to a peer whose memory can be read.
type remote struct {
	*mesh.Conn
	e *endpoint
}

var errNotOpen = errors.New("the connection to the peer is not open")

// Register implements [mtl.Registrar]. A peer that is given a key to part of b could
// read the rest.
func (e *endpoint) Register(b []byte) error {
	if len(b) == 0 || e.stopped || !e.provider.Read || e.provider.overTCP() && !e.dev.needs(ofi.LocalRegions) {
		return nil // registering is cheap or never happens here
	}
	region, err := e.dev.register(b, ofi.ReadInto|ofi.ReadByPeers)
	if err != nil {
		return e.explain(err)
	}
	e.memory.registered = append(e.memory.registered, region)
	return nil
}

// pin makes b ready for a transfer, unless Register has done so.
func (e *endpoint) pin(p *pinnedBuffer, b []byte, access ofi.Access) (err error) {
	for _, region := range e.memory.registered {
		if region.Covers(b) {
			p.region = region
			return nil
		}
	}
	p.pin.Pin(&b[0])
	if access == ofi.ReadInto && !e.dev.needs(ofi.LocalRegions) {
		return nil
	}
	if p.region, err = e.dev.register(b, access); err != nil {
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
	p.pin.Unpin()
	p.region, p.own = nil, false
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
	m.lastID++
	m.exposures[m.lastID] = x
	return mtl.Key{keyRegion: x.region.Key(), keyAddress: x.region.Address(b), keyLength: uint64(len(b)), keyExposure: m.lastID}, nil
}

// Revoke implements [mtl.Remote].
func (r remote) Revoke(k mtl.Key) {
	m, id := &r.e.memory, k[keyExposure]
	if x := m.exposures[id]; x != nil {
		delete(m.exposures, id)
		if !x.unpin() {
			m.retained = append(m.retained, x)
		}
	}
}

// revokeAll ends the exposures to a lost peer. Closing a region refuses new reads, but does
// not stop the answer to one that has begun. So the buffers stay pinned until Close.
func (m *memory) revokeAll(to *mesh.Conn) {
	for id, x := range m.exposures {
		if x.to == to {
			delete(m.exposures, id)
			x.closeRegion()
			m.retained = append(m.retained, x)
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
	for _, r := range m.reads {
		r.pin.Unpin()
	}
	*m = memory{}
}
