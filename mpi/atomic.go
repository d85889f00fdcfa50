package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/rma"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Atomic is what [Accumulate] and [FetchAndOp] do to an element of a [Window].
//
// Those two and [CompareAndSwap] are atomic for each element against one another, whichever ranks
// call them. The ones that a goroutine starts on one element apply in order. They are not atomic
// against puts, gets, or the program's own loads and stores, even those of package sync/atomic.
type Atomic int

// AtomicSum to AtomicXor combine the element with a value, as the [Op] of the same name does. AtomicAnd,
// AtomicOr and AtomicXor are [ErrInvalid] on floats.
const (
	AtomicSum = Atomic(rma.Sum)
	AtomicMin = Atomic(rma.Min)
	AtomicMax = Atomic(rma.Max)
	AtomicAnd = Atomic(rma.And)
	AtomicOr  = Atomic(rma.Or)
	AtomicXor = Atomic(rma.Xor)
	// AtomicSwap replaces the element.
	AtomicSwap = Atomic(rma.Swap)
	// AtomicLoad leaves it as it is.
	AtomicLoad = Atomic(rma.Load)
)

// Accumulate starts to apply op to the elements of a rank's part from index at, each with its
// value in src. Src is lent until it is flushed, and must not overlap those elements.
func Accumulate[T Real](w *Window[T], src []T, rank, at int, op Atomic) error {
	return w.core().Accumulate(raw.Bytes(src), len(src), rank, at, rma.Atomic(op))
}

// FetchAndOp applies op to one element with the value v, and returns the element as it was.
// If ctx ends while it waits for the answer, op may still be applied.
func FetchAndOp[T Real](ctx context.Context, w *Window[T], v T, rank, at int, op Atomic) (T, error) {
	old, err := w.core().FetchAndOp(ctx, rma.WordOf(v), rank, at, rma.Atomic(op))
	return rma.NumberIn[T](old), err
}

// CompareAndSwap sets one element to new if it equals old. Either way it returns the element as it was.
// If ctx ends while it waits for the answer, the element may still be set.
func CompareAndSwap[T Integer](ctx context.Context, w *Window[T], old, new T, rank, at int) (T, error) { //nolint:revive // sync/atomic has the same names.
	was, err := w.core().CompareAndSwap(ctx, rma.WordOf(old), rma.WordOf(new), rank, at)
	return rma.NumberIn[T](was), err
}
