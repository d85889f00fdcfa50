//go:build cgo

package verbs

import (
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/cgo/ibv"
)

const (
	// frameSize fits a message of 16 KiB with all its headers.
	frameSize = 16<<10 + 256
	// The send buffers grow by slabFrames when all are in use, up to maxSlabs
	// times. One peer holds at most peerFrames of them.
	slabFrames = 32
	maxSlabs   = 32
	peerFrames = 16
	// growRetryDelay spaces the tries to grow after one has failed, as each costs system calls.
	growRetryDelay = 10 * time.Millisecond
)

// A frame is a buffer in registered memory.
type frame struct {
	data []byte
	lkey uint32
}

// A slab is a run of frames outside Go's heap.
type slab struct {
	memory []byte
	region ibv.Region
}

func newSlab(domain ibv.Domain, frames int) (slab, error) {
	memory, err := unix.Mmap(-1, 0, frames*frameSize, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	if err != nil {
		return slab{}, os.NewSyscallError("mmap", err)
	}
	region, err := domain.Register(memory, ibv.LocalWrite)
	if err != nil {
		return slab{}, errors.Join(err, unix.Munmap(memory))
	}
	return slab{memory, region}, nil
}

func (s slab) frame(i int) frame {
	return frame{s.memory[i*frameSize:][:frameSize:frameSize], s.region.LKey}
}

func (s slab) Close() error { return errors.Join(s.region.Close(), unix.Munmap(s.memory)) }

// pool holds the send buffers of all peers.
type pool struct {
	newSlab func() (slab, error)
	slabs   []slab
	free    []frame   // a stack, so that the next one is likely to be in the cache
	retryAt time.Time // when to try again to grow, or zero if the last try succeeded
}

// grow adds a slab, unless the pool is at its limit or failed to grow a moment ago. A failure
// need not last: large messages under way count against the same limit on locked memory.
func (p *pool) grow(now time.Time) error {
	if len(p.slabs) == maxSlabs || now.Before(p.retryAt) {
		return nil
	}
	s, err := p.newSlab()
	if err != nil {
		p.retryAt = now.Add(growRetryDelay)
		return err
	}
	for i := range slabFrames {
		p.put(s.frame(i))
	}
	p.slabs, p.retryAt = append(p.slabs, s), time.Time{}
	return nil
}

// starved reports whether the pool is empty because it failed to grow.
func (p *pool) starved() bool { return len(p.free) == 0 && !p.retryAt.IsZero() }

func (p *pool) take() frame {
	f := p.free[len(p.free)-1]
	p.free = p.free[:len(p.free)-1]
	return f
}

func (p *pool) put(f frame) { p.free = append(p.free, f) }

func (p *pool) close() error {
	var errs []error
	for _, s := range p.slabs {
		errs = append(errs, s.Close())
	}
	*p = pool{}
	return errors.Join(errs...)
}
