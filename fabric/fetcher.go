//go:build cgo

package fabric

import (
	"errors"
	"math"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/cgo/ofi"
)

// fetcher takes the oldest unmatched envelope out of the provider. A peek shows that
// there is one, and a receive that fits everything gets it.
//
// FI_CLAIM would not do. The sockets provider matches lazily, so a peek can see an
// envelope that is due to an older receive. Ours then finds nothing, and is canceled.
type fetcher struct {
	buffer
	m        *matcher
	state    fetchState
	peeks    uint64 // started so far
	draining bool   // fetch, wanted or not, until a peek finds nothing
}

type fetchState uint8

const (
	idle fetchState = iota
	peeking
	seen
	receiving
	canceling
)

// init finds out by trying whether the provider can peek.
func (f *fetcher) init(m *matcher) (err error) {
	f.m = m
	e := m.e
	if f.buffer, err = e.dev.newBuffer(f); err != nil {
		return err
	}
	for deadline := time.Now().Add(e.mesh.Timeout()); f.peeks == 0 || f.state != idle; {
		if time.Now().After(deadline) {
			return errors.New("it does not answer a peek")
		}
		if err := f.step(f.peeks == 0); err != nil {
			return err
		}
		if e.pollDevice(); e.broken != nil {
			return errors.Unwrap(e.broken)
		}
	}
	return nil
}

// advance goes on with a fetch, or starts one if it is wanted. The device is polled
// between two calls.
func (f *fetcher) advance(wanted bool) {
	if err := f.step(wanted || f.draining); err != nil {
		f.m.e.breakDown(err)
	}
}

func (f *fetcher) step(wanted bool) (err error) {
	var taken bool
	switch {
	case f.state == idle && wanted:
		if taken, err = f.m.e.dev.Peek(f.op); taken {
			f.state = peeking
			f.peeks++
		}
	case f.state == seen:
		if taken, err = f.m.e.dev.RecvTagged(f.bytes, f.region, ofi.AnyAddr, 0, math.MaxUint64, f.op); taken {
			f.state = receiving
		}
	case f.state == receiving:
		f.state = canceling
		f.m.e.dev.Cancel(f.op)
	}
	return err
}

func (f *fetcher) complete(c ofi.Completion) bool {
	was := f.state
	f.state = idle
	switch {
	case f.m.e.closing:
	case was != peeking:
		if a, ok := f.m.e.parseArrival(f.bytes, c); ok {
			f.m.offer(a)
		}
	case c.Code == 0:
		f.state = seen
	case c.Code == syscall.ENOMSG:
		f.draining = false
		return f.m.missBrief(f.peeks) > 0
	default:
		f.m.e.breakDown(&ofi.Error{Call: "peeking", Code: c.Code})
	}
	return true
}
