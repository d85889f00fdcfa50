//go:build cgo

package verbs

import (
	"cmp"
	"errors"
	"io"
	"runtime"
	"slices"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/internal/link/regcache"
)

// registry registers the caller's memory with the device.
type registry struct {
	domain ibv.Domain
	kept   []span // sorted by start
	cache  *regcache.Cache[ibv.Region]
}

func (r *registry) open(domain ibv.Domain, wake func()) {
	r.domain = domain
	r.cache = regcache.New(func(b []byte, exposed bool) (ibv.Region, error) {
		if exposed {
			return r.register(b, ibv.LocalWrite|ibv.RemoteRead)
		}
		return r.register(b, ibv.LocalWrite)
	}, wake)
}

// register empties the cache if that may be what leaves too little locked memory.
func (r *registry) register(b []byte, access ibv.Access) (ibv.Region, error) {
	region, err := r.domain.Register(b, access)
	if err != nil && r.cache.Trim() {
		return r.domain.Register(b, access)
	}
	return region, err
}

// A span is memory that stays registered until the link closes.
type span struct {
	start, end uint64
	region     ibv.Region
}

// A lease keeps one buffer registered and pinned, for a transfer or while it is published.
type lease struct {
	region ibv.Region
	owned  io.Closer // the region, if it was registered for this lease alone
	pin    runtime.Pinner
	cached *regcache.Entry[ibv.Region] // nil unless the region is the cache's
}

func (r *registry) keep(b []byte) error {
	region, err := r.register(b, ibv.LocalWrite|ibv.RemoteRead)
	if err != nil {
		return err
	}
	start := ibv.Address(b)
	r.kept = slices.Insert(r.kept, r.after(start), span{start, start + uint64(len(b)), region})
	return nil
}

// after returns the index of the first span that starts above addr.
func (r *registry) after(addr uint64) int {
	i, _ := slices.BinarySearchFunc(r.kept, addr+1, func(s span, addr uint64) int { return cmp.Compare(s.start, addr) })
	return i
}

// covering returns the kept region that holds all of b.
func (r *registry) covering(b []byte) (ibv.Region, bool) {
	start := ibv.Address(b)
	if i := r.after(start); i > 0 && start+uint64(len(b)) <= r.kept[i-1].end {
		return r.kept[i-1].region, true
	}
	return ibv.Region{}, false
}

// lease registers b anew, unless it is kept or cached.
func (r *registry) lease(b []byte, access ibv.Access) (*lease, error) {
	if region, ok := r.covering(b); ok {
		return &lease{region: region}, nil
	}
	if e := r.cache.Acquire(b, access == ibv.RemoteRead); e != nil {
		return &lease{region: e.Region, cached: e}, nil
	}
	return r.leaseAnew(b, access)
}

// leaseAnew gives b a region of its own.
func (r *registry) leaseAnew(b []byte, access ibv.Access) (*lease, error) {
	l := new(lease)
	l.pin.Pin(&b[0])
	var err error
	if l.region, err = r.register(b, access); err != nil {
		l.pin.Unpin()
		return nil, err
	}
	l.owned = l.region
	return l, nil
}

// end unpins the buffer only if the device has deregistered it.
func (l *lease) end() {
	switch {
	case l.cached != nil:
		l.cached.Release()
	case l.owned == nil || l.owned.Close() == nil:
		l.pin.Unpin()
	default:
		regcache.Leak(&l.pin)
	}
}

func (r *registry) close() error {
	r.cache.Close()
	var errs []error
	for _, s := range r.kept {
		errs = append(errs, s.region.Close())
	}
	r.kept = nil
	return errors.Join(errs...)
}
