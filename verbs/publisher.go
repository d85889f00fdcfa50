//go:build cgo

package verbs

import (
	"errors"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/mtl"
)

// Publish implements [mtl.Publisher]. The memory always gets a region of its own, so that
// the device itself holds peers to its bounds.
func (l *link) Publish(b []byte) (mtl.Key, error) {
	if l.device == nil {
		return mtl.Key{}, errors.New("verbs: the link is closed")
	}
	lease, err := l.registry.leaseAnew(b, ibv.LocalWrite|ibv.RemoteRead|ibv.RemoteWrite)
	if err != nil {
		return mtl.Key{}, l.cannotRegister(err)
	}
	return l.published.add(b, lease), nil
}

// Withdraw implements [mtl.Publisher].
func (l *link) Withdraw(k mtl.Key) { l.published.end(k) }
