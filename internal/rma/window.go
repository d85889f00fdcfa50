package rma

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/pml"
)

// Window is one rank's view of a window. Its methods take elements as bytes, with their number.
// A nil *Window refuses every call.
type Window struct {
	driver    *progress.Driver
	service   *service
	comm      *pml.Comm // Its context id names the window to peers.
	rank      int
	width     int      // This is the size of an element.
	kernels   *kernels // There are none unless an element is a number.
	holder    holder   // This stands for the rank in a mutex.
	parts     []part
	quick     []part // This is parts, but empty in a profile, whose hooks are on the slow ways.
	neighbors []int  // These are the ranks whose parts this one reaches directly, and so the other way round.

	group  atomic.Pointer[coll.Group] // It runs the window's collectives, and is nil from the start of Close.
	memory mtl.Memory                 // It is nil if the window has none of its own.
	remote []*target                  // These are the targets in use that are not reached directly.
	closed bool                       // Close has been called, on it or on the job.
	freed  bool                       // Close has ended.

	revoked error // It is nil unless the communicator is revoked.
}

// part is what every rank knows of another's share of the window.
type part struct {
	length int     // in elements
	key    mtl.Key // It is zero unless the part is published for RDMA.
	// area is nil unless this rank can load and store the part.
	area atomic.Pointer[area]
	// ready is the area, from the first operation on it until one would have to fail.
	ready  atomic.Pointer[area]
	target *target // It is nil until the first operation.
}

func (p *part) holds(at, n int) bool { return at >= 0 && n <= p.length-at }

var (
	errNilWindow  = errs.Invalid("the window is nil, or did not come from NewWindow or WindowOver")
	errNilContext = errs.Invalid("ctx is nil")
	errClosed     = errs.Invalid("the window is closed")
)

// Len returns the number of elements in a rank's part, or 0 if there is no such rank.
func (w *Window) Len(rank int) int {
	if !w.hasRank(rank) {
		return 0
	}
	return w.parts[rank].length
}

// Rank returns this rank's number in the window.
func (w *Window) Rank() int {
	if w == nil {
		return pml.ProcNull
	}
	return w.rank
}

// Shared returns a rank's part, if this rank can load and store it.
func (w *Window) Shared(rank int) ([]byte, bool) {
	if w.hasRank(rank) {
		if a := w.parts[rank].area.Load(); a != nil {
			return a.data, true
		}
	}
	return nil, false
}

func (w *Window) hasRank(rank int) bool { return w != nil && uint(rank) < uint(len(w.parts)) }

// direct returns the area for an operation on n elements, if that needs no lock and no record. Otherwise the caller uses enter.
func (w *Window) direct(rank, at, n int) *area {
	if w == nil || uint(rank) >= uint(len(w.quick)) || !w.quick[rank].holds(at, n) {
		return nil
	}
	return w.quick[rank].ready.Load()
}

// enter checks an operation on n elements, and returns its target with the driver's lock held.
// After an error the lock is not held.
func (w *Window) enter(rank, at, n int) (*target, error) {
	t, err := w.enterToFinish(rank, at, n)
	if err == nil && w.revoked != nil {
		defer w.driver.Leave()
		return nil, w.revoked
	}
	return t, err
}

// enterToFinish is enter for a call that only ends earlier operations, and so works after a revocation.
func (w *Window) enterToFinish(rank, at, n int) (*target, error) {
	if err := w.checkRange(rank, at, n); err != nil {
		return nil, err
	}
	w.driver.Enter()
	if err := w.refusal(); err != nil {
		w.driver.Leave()
		return nil, err
	}
	return w.target(rank), nil
}

func (w *Window) checkRange(rank, at, n int) error {
	switch {
	case w == nil:
		return errNilWindow
	case !w.hasRank(rank):
		return errs.Invalid("rank %d is outside 0..%d", rank, len(w.parts)-1)
	case !w.parts[rank].holds(at, n):
		return errs.Invalid("%d element(s) from index %d do not lie in rank %d's part, which has %d", n, at, rank, w.parts[rank].length)
	}
	return nil
}

// refusal returns the reason, if any, for which no operation may start.
func (w *Window) refusal() error {
	if w.closed {
		return w.whyClosed()
	}
	return w.service.port.Refusal()
}

// checkOpen is all that an operation on [pml.ProcNull] does.
func (w *Window) checkOpen() error {
	if w == nil {
		return errNilWindow
	}
	w.driver.Lock()
	defer w.driver.Unlock()
	return w.refusal()
}

func checkContext(ctx context.Context) error {
	if ctx == nil {
		return errNilContext
	}
	return ctx.Err()
}

// failed names the call in err, unless that is nil.
func failed(call string, err error) error {
	if err == nil {
		return nil
	}
	return nameCall(call, err)
}

// nameCall is apart from failed so that the compiler can inline that.
//
//go:noinline
func nameCall(call string, err error) error { return fmt.Errorf("%s: %w", call, err) }
