//go:build cgo

package verbs

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/cgo/ibv"
)

// registry registers the caller's memory with the device.
type registry struct {
	domain ibv.Domain
	kept   []span // sorted by start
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
}

func (r *registry) keep(b []byte) error {
	region, err := r.domain.Register(b, ibv.LocalWrite|ibv.RemoteRead)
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

// lease registers b anew unless it was kept. Nothing is cached by address,
// since the pages behind an address change unseen once Go or the program frees it.
func (r *registry) lease(b []byte, access ibv.Access) (*lease, error) {
	if region, ok := r.covering(b); ok {
		return &lease{region: region}, nil
	}
	return r.leaseAnew(b, access)
}

// leaseAnew gives b a region of its own.
func (r *registry) leaseAnew(b []byte, access ibv.Access) (*lease, error) {
	l := new(lease)
	l.pin.Pin(&b[0])
	var err error
	if l.region, err = r.domain.Register(b, access); err != nil {
		l.pin.Unpin()
		return nil, err
	}
	l.owned = l.region
	return l, nil
}

// leaked holds the leases that could not be ended, so that their memory is never freed.
var leaked struct {
	sync.Mutex
	leases []*lease
}

// end unpins the buffer only if the device has deregistered it. Otherwise the device, and a
// peer that has the key, may still reach it, and Go must not put anything else there.
func (l *lease) end() {
	if l.owned == nil || l.owned.Close() == nil {
		l.pin.Unpin()
		return
	}
	leaked.Lock()
	defer leaked.Unlock()
	leaked.leases = append(leaked.leases, l)
}

func (r *registry) close() error {
	var errs []error
	for _, s := range r.kept {
		errs = append(errs, s.region.Close())
	}
	r.kept = nil
	return errors.Join(errs...)
}

// explainLockedMemory names the limit on locked memory if err may come from it. The
// kernel answers ENOMEM past that limit, and EPERM when it is zero.
func explainLockedMemory(err error) error {
	var limit unix.Rlimit
	if !errors.Is(err, unix.ENOMEM) && !errors.Is(err, unix.EPERM) ||
		unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) != nil || limit.Cur == unix.RLIM_INFINITY {
		return err
	}
	const leastKiB = (receiveDepth + slabFrames) * frameSize >> 10
	return fmt.Errorf("%w: locked memory (RLIMIT_MEMLOCK) is limited to %d KiB, and a rank needs %d KiB "+
		"besides its queues and the large messages under way; raise it with `ulimit -l unlimited`", err, limit.Cur>>10, leastKiB)
}
