package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/coll/vec"
)

// Op combines two slices of one length: acc[i] = acc[i] op in[i]. It must be
// associative, but need not commute: acc always holds the lower ranks. It may be
// called on any matching sub-slices, must not write to in, and must keep neither.
//
// Ranks that give different built-in operations, or element types whose numbers differ
// in kind or size, get [ErrInvalid]. An Op of the program's own agrees with any other.
type Op[T any] func(acc, in []T)

// Real is the integer and floating-point types.
type Real interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64
}

// Number is the real and complex types.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Sum is the [Op] that adds.
func Sum[T Number](acc, in []T) { vec.Sum(acc, in) }

// Prod is the [Op] that multiplies.
func Prod[T Number](acc, in []T) { vec.Prod(acc, in) }

// Min is the [Op] that keeps the lesser. As with Go's min, a NaN wins and -0 is
// less than +0.
func Min[T Real](acc, in []T) { vec.Min(acc, in) }

// Max is the [Op] that keeps the greater. As with Go's max, a NaN wins and +0 is
// greater than -0.
func Max[T Real](acc, in []T) { vec.Max(acc, in) }

// builtins lets a reduction tell these operations apart, for any element type.
var builtins = coll.NewBuiltins(Sum[int], Prod[int], Min[int], Max[int])

// Reduce combines the src of all ranks, element by element, into root's dst, which
// is as long as src and may be src. Other ranks' dst is ignored.
func Reduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T], root int) error {
	return coll.Reduce(ctx, c.group(), dst, src, op, root)
}

// Allreduce combines the src of all ranks, element by element, into every rank's
// dst, which is as long as src and may be src. Every rank gets the same bits, and
// so does every run that places its ranks on hosts in the same way.
func Allreduce[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return coll.Allreduce(ctx, c.group(), dst, src, op)
}

// AllreduceValue is [Allreduce] of one value.
func AllreduceValue[T any](ctx context.Context, c *Comm, v T, op Op[T]) (T, error) {
	return coll.AllreduceValue(ctx, c.group(), v, op)
}

// Scan combines into dst the src of ranks 0 to this one. Dst is as long as src,
// and may be src.
func Scan[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return coll.Scan(ctx, c.group(), dst, src, op)
}

// Exscan is [Scan] without this rank's own src. It leaves rank 0's dst unchanged.
func Exscan[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return coll.Exscan(ctx, c.group(), dst, src, op)
}

// ReduceScatter combines the src of all ranks, and leaves block r of the result in
// rank r's dst. Src holds a block of len(dst) for each rank. Dst may be this
// rank's block of src.
func ReduceScatter[T any](ctx context.Context, c *Comm, dst, src []T, op Op[T]) error {
	return coll.ReduceScatter(ctx, c.group(), dst, src, op)
}

// ReduceScatterv is [ReduceScatter] with counts[r] elements in block r. Every rank
// gives the same counts.
func ReduceScatterv[T any](ctx context.Context, c *Comm, dst, src []T, counts []int, op Op[T]) error {
	return coll.ReduceScatterv(ctx, c.group(), dst, src, counts, op)
}
