package mpi

import (
	"context"
	"reflect"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/rma"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Window is memory that every rank of a communicator can read and write, with no call by the
// rank that has it. Each rank has a part, which is a slice of T.
//
// There are no epochs: any goroutine may start any operation at any time. Puts and gets keep no
// order until they are flushed. Two accesses to one element, of which one writes, are a data
// race unless both are atomic, or the first was flushed before something that orders them,
// such as a message, a lock, a notice or [Window.Fence].
//
// A rank, index or length outside the window is [ErrInvalid], and changes nothing. So is any
// operation on a closed window. A put, get, accumulate, flush or notice whose rank is [ProcNull] does
// nothing. One whose rank is known to be lost gives a [*PeerError].
type Window[T any] struct{ w *rma.Window }

// NewWindow makes a window in which this rank's part is n zeroed elements. It is collective, and
// n may differ between ranks. T must hold no pointers. The ranks of one host share the memory,
// so that their operations on each other are plain loads and stores.
//
// If the ranks differ in T, or one gives a bad argument, all get [ErrInvalid]. If one cannot have
// its memory, all get [ErrNoBuffer]. A window is not freed until [Window.Close].
func NewWindow[T any](ctx context.Context, c *Comm, n int) (*Window[T], error) {
	return newWindow[T](ctx, c, rma.Request{Length: n})
}

// WindowOver is [NewWindow] with s as this rank's part, which is lent until [Window.Close]. Other
// ranks cannot map it, so on one host its operations are slower.
func WindowOver[T any](ctx context.Context, c *Comm, s []T) (*Window[T], error) {
	return newWindow[T](ctx, c, rma.Request{Length: len(s), Lent: true, Memory: raw.Bytes(s)})
}

func newWindow[T any](ctx context.Context, c *Comm, r rma.Request) (*Window[T], error) {
	if c.core().MustRecord(ctx) {
		defer c.p.Record(&ctx).Keep().End()
	}
	r.Element, r.Refusal = reflect.TypeFor[T](), datatype.Of[T]().Err()
	if c.core() != nil {
		r.Host = c.group().Host
	}
	w, err := rma.New(ctx, c.group(), r)
	if err != nil {
		return nil, err
	}
	return &Window[T]{w}, nil
}

// core returns nil, which refuses every call, if w is nil or zero.
func (w *Window[T]) core() *rma.Window {
	if w == nil {
		return nil
	}
	return w.w
}

// Local returns this rank's part, or nil once the window is closed.
func (w *Window[T]) Local() []T {
	s, _ := w.Shared(w.core().Rank())
	return s
}

// Shared returns a rank's part, and true, if this rank's own loads and stores reach it. They reach
// its own, and in a window from [NewWindow] those of the ranks with which it shares memory.
func (w *Window[T]) Shared(rank int) ([]T, bool) {
	b, ok := w.core().Shared(rank)
	if !ok {
		return nil, false
	}
	return rma.Elements[T](b, w.Len(rank)), true
}

// Len returns the number of elements in a rank's part, or 0 if there is no such rank.
func (w *Window[T]) Len(rank int) int { return w.core().Len(rank) }

// Close flushes, releases the locks that this rank holds, and frees the window once every rank has
// called it. The memory of [NewWindow] goes back to the system. Slices of it never fault, but what
// they hold is unspecified.
//
// After a loss, or if ctx ends, Close frees this rank's part all the same. The slices of
// operations that it could not flush then stay lent until the job is closed.
func (w *Window[T]) Close(ctx context.Context) error { return w.core().Close(ctx) }

// Put starts to copy src into a rank's part, from index at. Src is lent until it is flushed.
//
// At most 4096 operations toward one rank are in flight. At that limit, Put and the other calls that
// start one wait for the target. They give [ErrNoBuffer] if it takes none for WEFT_PEER_TIMEOUT.
func (w *Window[T]) Put(src []T, rank, at int) error {
	return w.core().Put(raw.Bytes(src), len(src), rank, at)
}

// Get starts to fill dst from a rank's part, from index at. Dst is lent until it is flushed.
func (w *Window[T]) Get(dst []T, rank, at int) error {
	return w.core().Get(raw.Bytes(dst), len(dst), rank, at)
}

// PutView is [Window.Put] into count items laid out as t, whose displacements count from
// index at of the rank's part. They must have as many bytes as src.
func (w *Window[T]) PutView(src Buffer, rank, at int, t *datatype.Type, count int) error {
	return w.core().PutView(src, rank, rma.Layout{At: at, Type: t, Count: count})
}

// GetView is [Window.PutView] in the other direction.
func (w *Window[T]) GetView(dst Buffer, rank, at int, t *datatype.Type, count int) error {
	return w.core().GetView(dst, rank, rma.Layout{At: at, Type: t, Count: count})
}

// Flush returns when all operations that this rank has started toward a rank are done at both
// ends. If ctx ends first, their slices stay lent until a later flush.
func (w *Window[T]) Flush(ctx context.Context, rank int) error { return w.core().Flush(ctx, rank) }

// FlushAll is [Window.Flush] for every rank. If one is lost, it still waits for the others.
func (w *Window[T]) FlushAll(ctx context.Context) error { return w.core().FlushAll(ctx) }

// Fence is [Window.FlushAll] and then a barrier, so all that any rank started before it is done
// after it. It is collective, and independent of the collectives of the window's communicator.
func (w *Window[T]) Fence(ctx context.Context) error { return w.core().Fence(ctx) }

// Lock takes the lock of a rank's part. As with [sync.RWMutex], it keeps out other holders,
// whether they are ranks or goroutines, and any goroutine of this rank may unlock it. It does
// not keep out operations. Ranks get the lock in the order in which they asked.
//
// If a rank is lost while it holds the lock, what that guards may be half changed. So all who wait for
// it, and all who ask later, get that rank's [*PeerError].
func (w *Window[T]) Lock(ctx context.Context, rank int) error { return w.core().Lock(ctx, rank) }

// Unlock flushes the operations toward a rank, and then undoes [Window.Lock]. If ctx ends while it
// waits for the flush, the lock stays held.
func (w *Window[T]) Unlock(ctx context.Context, rank int) error { return w.core().Unlock(ctx, rank) }

// RLock is [Window.Lock] for readers, of whom many may hold the lock at once. It waits behind a
// writer that asked earlier, so a goroutine must not take it twice.
func (w *Window[T]) RLock(ctx context.Context, rank int) error { return w.core().RLock(ctx, rank) }

// RUnlock is [Window.Unlock] for [Window.RLock].
func (w *Window[T]) RUnlock(ctx context.Context, rank int) error { return w.core().RUnlock(ctx, rank) }

// PutNotify is [Window.Put] that also sends the rank a notice, even if src is empty. It needs no flush
// to arrive, but src is lent until one.
func (w *Window[T]) PutNotify(src []T, rank, at int) error {
	return w.core().PutNotify(raw.Bytes(src), len(src), rank, at)
}

// WaitNotify takes the next notice from a rank, and waits for it if need be. The data of that
// [Window.PutNotify] is then in [Window.Local].
func (w *Window[T]) WaitNotify(ctx context.Context, from int) error {
	return w.core().WaitNotify(ctx, from)
}
