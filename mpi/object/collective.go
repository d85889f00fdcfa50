package object

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

// Bcast returns root's v on every rank. Other ranks' v is ignored.
func Bcast[T any](ctx context.Context, c *mpi.Comm, v T, root int) (T, error) {
	if root < 0 || root >= c.Size() {
		return *new(T), c.Bcast(ctx, mpi.Buffer{}, root) // It refuses that root, and counts the call.
	}
	var (
		part []byte
		own  error
	)
	if c.Rank() == root {
		part, own = encodePart(c, v)
	}
	return broadcast[T](ctx, c, part, own, root)
}

// broadcast returns the value in root's part, unless this rank has an error of its own.
// It uses Allgatherv, since that holds each rank to its WEFT_MAX_ALLOC.
func broadcast[T any](ctx context.Context, c *mpi.Comm, part []byte, own error, root int) (T, error) {
	parts, err := mpi.Allgatherv(ctx, c, part)
	if err := errors.Join(own, err); err != nil {
		return *new(T), err
	}
	for rank, part := range parts {
		if isRoot := len(part) > 0; isRoot != (rank == root) {
			return *new(T), fmt.Errorf("%w: this rank and rank %d disagree on the call or its root", mpi.ErrInvalid, rank)
		}
	}
	return decodePart[T](parts[root], root)
}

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
