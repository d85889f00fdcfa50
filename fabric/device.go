//go:build cgo

package fabric

import (
	"errors"
	"fmt"
	"math"
	"math/bits"
	"math/rand/v2"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/nic"
)

// device is an open endpoint, with the operations and memory that it may use.
type device struct {
	*ofi.Endpoint
	info       ofi.Info
	bufferSize int
	shared     bool // it closes together with others; see sharing

	operations []operation // indexed by token minus one
	slabs      [][]byte
	slab       []byte // the part of the last slab that is not yet in use
	slabRegion *ofi.Region
}

// operation is something that the provider completes.
type operation interface {
	complete(ofi.Completion)
}

// buffer is room for one message, outside Go's heap, and its operation's context.
type buffer struct {
	bytes  []byte
	region *ofi.Region // nil unless the provider needs it
	op     ofi.Op
}

const slabBuffers = 16

// shortTag clears the bits of a tag, or of a mask, that the provider does not have: those
// that are leading zeros in its format. cxi has 48 bits, and refuses a tag with more.
func (d *device) shortTag(tag uint64) uint64 {
	return tag & (math.MaxUint64 >> bits.LeadingZeros64(d.info.TagFormat))
}

func (d *device) newOp(o operation) ofi.Op {
	d.operations = append(d.operations, o)
	return d.NewOp(uint64(len(d.operations)))
}

// newBuffer returns a buffer whose completions go to o. It lasts until close. Unless the
// provider pins it, it takes memory only as far as it has been filled.
func (d *device) newBuffer(o operation) (buffer, error) {
	if len(d.slab) == 0 {
		slab, err := unix.Mmap(-1, 0, slabBuffers*d.bufferSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
		if err != nil {
			return buffer{}, fmt.Errorf("mapping message buffers: %w", err)
		}
		if d.needs(ofi.LocalRegions) {
			if d.slabRegion, err = d.register(slab, ofi.Messages); err != nil {
				return buffer{}, errors.Join(err, unix.Munmap(slab))
			}
		}
		d.slabs, d.slab = append(d.slabs, slab), slab
	}
	b := buffer{d.slab[:d.bufferSize:d.bufferSize], d.slabRegion, d.newOp(o)}
	d.slab = d.slab[d.bufferSize:]
	return b, nil
}

func (d *device) needs(n ofi.Needs) bool { return d.info.Needs&n != 0 }

// register makes a region that is ready for use. Its key is random, because the key
// is all that stands between the memory and anyone who can reach the provider. The
// runtime's generator is ChaCha8, seeded by the kernel.
func (d *device) register(b []byte, access ofi.Access) (r *ofi.Region, err error) {
	for range 16 {
		key := rand.Uint64() >> max(1, 64-8*d.info.KeyBytes) // all ones would be FI_KEY_NOTAVAIL
		if r, err = d.Register(b, access, key); !errors.Is(err, ofi.ErrKeyInUse) {
			break
		}
	}
	if err != nil {
		return nil, fmt.Errorf("registering %d bytes: %w", len(b), nic.ExplainLockedMemory(err))
	}
	if d.needs(ofi.EnabledRegions) {
		// ENOSYS: this region is of a kind that the provider does not bind.
		if err := r.Enable(); err != nil && !errors.Is(err, unix.ENOSYS) {
			return nil, errors.Join(err, r.Close())
		}
	}
	return r, nil
}

// poll hands out one batch of completions, and returns how many there were.
func (d *device) poll() (int, error) {
	done, err := d.Poll()
	for _, c := range done {
		// An inject that failed has no token. Its peer's delivery check will find the frame missing.
		if c.Token != 0 {
			d.operations[c.Token-1].complete(c)
		}
	}
	return len(done), err
}

// free leaves the memory mapped if the provider may still be using it.
func (d *device) free() error {
	err := d.Close()
	if err != nil {
		return err
	}
	for _, slab := range d.slabs {
		err = errors.Join(err, unix.Munmap(slab))
	}
	return err
}

// The shm provider lets the endpoints of one process use each other's mappings, which
// closing one takes away. So those devices all close with the last of them.
var sharing struct {
	sync.Mutex
	open   int
	closed []*device
}

func (d *device) share() {
	sharing.Lock()
	defer sharing.Unlock()
	d.shared = true
	sharing.open++
}

func (d *device) close() (err error) {
	if !d.shared {
		return d.free()
	}
	sharing.Lock()
	defer sharing.Unlock()
	sharing.closed = append(sharing.closed, d)
	if sharing.open--; sharing.open > 0 {
		return nil
	}
	for _, d := range sharing.closed {
		err = errors.Join(err, d.free())
	}
	sharing.closed = nil
	return err
}
