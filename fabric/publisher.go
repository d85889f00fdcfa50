//go:build cgo

package fabric

import (
	"cmp"
	"errors"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/mtl"
)

// publisher is the [mtl.Publisher] of an endpoint whose provider has RMA.
type publisher struct{ e *endpoint }

// publication is a buffer that every peer may read and write. It always has a region of its
// own, so that the provider itself holds peers to its bounds.
type publication struct {
	pinnedBuffer
	lostBefore int // how many peers were lost when it began
}

var errClosed = errors.New("the endpoint is closed")

// Publish implements [mtl.Publisher].
func (p publisher) Publish(b []byte) (mtl.Key, error) {
	e, m := p.e, &p.e.memory
	if e.broken != nil || e.closing {
		return mtl.Key{}, cmp.Or(e.broken, errClosed)
	}
	x := &publication{lostBefore: e.lostPeers()}
	if err := e.pinInOwnRegion(&x.pinnedBuffer, b, ofi.ReadByPeers|ofi.WrittenByPeers); err != nil {
		return mtl.Key{}, err
	}
	if m.publications == nil {
		m.publications = make(map[uint64]*publication)
	}
	key := m.newKey(x.region, b)
	m.publications[key[keySerial]] = x
	return key, nil
}

// Withdraw implements [mtl.Publisher]. Closing a region refuses new transfers, but does not
// stop one that has begun. So if a peer was lost meanwhile, the buffer stays pinned until Close.
func (p publisher) Withdraw(k mtl.Key) {
	m := &p.e.memory
	x := m.publications[k[keySerial]]
	if x == nil {
		return
	}
	delete(m.publications, k[keySerial])
	if p.e.lostPeers() > x.lostBefore || !x.unpin() {
		m.retain(&x.pinnedBuffer)
	}
}

func (e *endpoint) lostPeers() (n int) {
	for _, p := range e.ports {
		if p.conn.Err() != nil {
			n++
		}
	}
	return n
}
