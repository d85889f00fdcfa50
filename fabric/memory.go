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

// memory is the caller's memory that the provider may touch.
type memory struct {
	registered []*ofi.Region // by Register, until Close
	exposures  map[uint64]*exposure
	lastID     uint64
	stranded   []*exposure // revoked, but pinned until Close
	reads      []*read     // all that were ever made
	freeReads  []*read
}

// loan keeps a buffer pinned, and registered if need be, for one transfer.
type loan struct {
	pin    runtime.Pinner
	region *ofi.Region
	own    bool // the region is for this loan alone
}

type exposure struct {
	loan
	to *mesh.Conn
}

// The words of an [mtl.Key].
const (
	keyRegion = iota
	keyAddress
	keyLength
	keyExposure
)

// remote is a way to a peer whose memory can be read.
type remote struct {
	*mesh.Conn
	e *endpoint
}

var errNotOpen = errors.New("the way to the peer is not open")

// Register implements [mtl.Registrar]. A peer that is given a key to part of b could
// read the rest.
func (e *endpoint) Register(b []byte) error {
	if len(b) == 0 || e.stopped || !e.provider.Read || e.provider.overTCP() && !e.dev.needs(ofi.LocalRegions) {
		return nil // there is no cost to save
	}
	region, err := e.dev.register(b, ofi.ReadInto|ofi.ReadByPeers)
	if err != nil {
		return e.explain(err)
	}
	e.memory.registered = append(e.memory.registered, region)
	return nil
}

func (e *endpoint) lend(l *loan, b []byte, access ofi.Access) (err error) {
	for _, region := range e.memory.registered {
		if region.Covers(b) {
			l.region = region
			return nil
		}
	}
	l.pin.Pin(&b[0])
	if access == ofi.ReadInto && !e.dev.needs(ofi.LocalRegions) {
		return nil
	}
	if l.region, err = e.dev.register(b, access); err != nil {
		l.pin.Unpin()
		return e.explain(err)
	}
	l.own = true
	return nil
}

// closeRegion reports false if the provider will not let go.
func (l *loan) closeRegion() bool { return !l.own || l.region.Close() == nil }

// end reports false if the loan must last until Close.
func (l *loan) end() bool {
	if !l.closeRegion() {
		return false
	}
	l.pin.Unpin()
	l.region, l.own = nil, false
	return true
}

// Expose implements [mtl.Remote].
func (r remote) Expose(b []byte) (mtl.Key, error) {
	if r.Port() == nil || r.Err() != nil {
		return mtl.Key{}, errNotOpen
	}
	x, m := &exposure{to: r.Conn}, &r.e.memory
	if err := r.e.lend(&x.loan, b, ofi.ReadByPeers); err != nil {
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
		if !x.end() {
			m.stranded = append(m.stranded, x)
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
			m.stranded = append(m.stranded, x)
		}
	}
}

// unreturned keeps the loans to providers that failed to close, and so may yet use them.
var unreturned struct {
	sync.Mutex
	all []memory
}

func (m *memory) pinForGood() {
	unreturned.Lock()
	defer unreturned.Unlock()
	unreturned.all = append(unreturned.all, *m)
}

// unpinAll follows the closing of the endpoint, which takes the regions with it.
func (m *memory) unpinAll() {
	for _, x := range m.exposures {
		x.pin.Unpin()
	}
	for _, x := range m.stranded {
		x.pin.Unpin()
	}
	for _, r := range m.reads {
		r.pin.Unpin()
	}
	*m = memory{}
}
