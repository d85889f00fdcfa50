package mpi

import (
	"context"

	"github.com/weft-hpc/weft/internal/coll"
)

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
