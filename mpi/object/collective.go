package object

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/mpi"
)

// Gather returns, on root, the v of every rank, in rank order. Other ranks get nil.
func Gather[T any](ctx context.Context, c *mpi.Comm, v T, root int) ([]T, error) {
	part, own := encodePart(c, v)
	parts, err := mpi.Gatherv(ctx, c, part, root)
	if err := errors.Join(own, err); err != nil || c.Rank() != root {
		return nil, err
	}
	return decodeParts[T](parts)
}

// Allgather returns the v of every rank, in rank order.
func Allgather[T any](ctx context.Context, c *mpi.Comm, v T) ([]T, error) {
	part, own := encodePart(c, v)
	parts, err := mpi.Allgatherv(ctx, c, part)
	if err := errors.Join(own, err); err != nil {
		return nil, err
	}
	return decodeParts[T](parts)
}

// Scatter returns root's parts[r] on rank r. Other ranks' parts is ignored.
func Scatter[T any](ctx context.Context, c *mpi.Comm, parts []T, root int) (T, error) {
	var (
		encoded [][]byte
		own     error
	)
	if c.Rank() == root {
		encoded, own = encodeParts(c, parts)
	}
	part, err := mpi.Scatterv(ctx, c, encoded, root)
	if err := errors.Join(own, err); err != nil {
		return *new(T), err
	}
	return decodePart[T](part, root)
}

// Alltoall sends parts[r] to rank r, and returns what each rank sent this one.
func Alltoall[T any](ctx context.Context, c *mpi.Comm, parts []T) ([]T, error) {
	encoded, own := encodeParts(c, parts)
	received, err := mpi.Alltoallv(ctx, c, encoded)
	if err := errors.Join(own, err); err != nil {
		return nil, err
	}
	return decodeParts[T](received)
}
