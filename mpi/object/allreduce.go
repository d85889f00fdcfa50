package object

import (
	"context"
	"errors"
	"fmt"

	"github.com/weft-hpc/weft/mpi"
)

// Allreduce combines the v of all ranks by op, and returns the same value on every rank.
// Op must be associative, but need not commute: a always stands for lower ranks than b.
// Both are copies, so op may change and return either.
//
// Values are combined up a binomial tree, so a rank holds two of them at a time, and
// WEFT_MAX_ALLOC limits each. Every call makes one communicator, by [mpi.Comm.Dup], and
// ends as [Bcast] does.
func Allreduce[T any](ctx context.Context, c *mpi.Comm, v T, op func(a, b T) T) (T, error) {
	var part []byte
	began := false
	own := overTree(ctx, c, func(tree *mpi.Comm) (err error) {
		began = true
		part, err = reduceSubtree(ctx, tree, v, op)
		if rank := c.Rank(); rank > 0 {
			parent := rank & (rank - 1)
			err, part = errors.Join(err, tree.Send(ctx, mpi.Slice(part), parent, 0)), nil
		}
		return err
	})
	if !began {
		return *new(T), own
	}
	return broadcast[T](ctx, c, part, own, 0)
}

var errNilOp = fmt.Errorf("%w: op is nil", mpi.ErrInvalid)

// reduceSubtree combines v with the parts of this rank's children. It takes every child's
// message and returns a part, even if it fails.
func reduceSubtree[T any](ctx context.Context, tree *mpi.Comm, v T, op func(a, b T) T) ([]byte, error) {
	rank := tree.Rank()
	acc, failure := deepCopy(v, rank)
	if op == nil {
		failure = errNilOp
	}
	for distance := 1; rank&distance == 0 && rank+distance < tree.Size(); distance *= 2 {
		in, err := receivePart[T](ctx, tree, rank+distance)
		if failure == nil && err == nil {
			acc = op(acc, in)
		} else if failure == nil {
			failure = err
		}
	}
	if failure != nil {
		return report(tree, failure), failure
	}
	return encodePart(tree, acc)
}

func deepCopy[T any](v T, rank int) (T, error) {
	message, err := encode(v)
	if err != nil {
		return *new(T), err
	}
	return decode[T](message, rank)
}

func receivePart[T any](ctx context.Context, tree *mpi.Comm, child int) (T, error) {
	part, err := receive(ctx, tree, child)
	if err != nil {
		return *new(T), err
	}
	return decodePart[T](part, child)
}
