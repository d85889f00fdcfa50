package object

import (
	"context"
	"errors"
	"fmt"
	"math/bits"
	"slices"

	"github.com/weft-hpc/weft/mpi"
)

// Bcast returns root's v on every rank. Other ranks' v is ignored. A value that encodes to
// more than 32 KiB makes one communicator, by [mpi.Comm.Dup].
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

// maxGathered is the longest part that Allgatherv carries. For a longer one it might have each
// rank send a message to every other.
const maxGathered = 32 << 10

// placeholder stands in for a longer part. No report is as short.
var placeholder = []byte{reportMark}

func isPlaceholder(part []byte) bool { return slices.Equal(part, placeholder) }

// broadcast returns the value in root's part, unless this rank has an error of its own. It does
// without [mpi.Comm.Bcast], which would not hold each rank to its WEFT_MAX_ALLOC.
func broadcast[T any](ctx context.Context, c *mpi.Comm, part []byte, own error, root int) (T, error) {
	gathered := part
	if len(part) > maxGathered {
		gathered = placeholder
	}
	parts, err := mpi.Allgatherv(ctx, c, gathered)
	if sender := slices.IndexFunc(parts, isPlaceholder); sender >= 0 { // All ranks find the same one, whichever root they gave.
		err = overTree(ctx, c, func(tree *mpi.Comm) (err error) {
			parts[sender], err = passDown(ctx, tree, part, sender)
			return err
		})
	}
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

// passDown returns root's part, which goes down a binomial tree. A rank that cannot take it
// passes on a report. The root is its own parent, so the same limit holds for it.
func passDown(ctx context.Context, tree *mpi.Comm, part []byte, root int) ([]byte, error) {
	size := tree.Size()
	place := (tree.Rank() - root + size) % size
	if place == 0 {
		toSelf := tree.Isend(mpi.Slice(part), root, 0)
		defer func() {
			toSelf.Cancel() // It is complete, unless ctx has ended.
			_, _ = toSelf.Wait(context.WithoutCancel(ctx))
		}()
	}
	part, err := receive(ctx, tree, (place&(place-1)+root)%size)
	if err != nil {
		part = report(tree, err)
	}
	for level := min(bits.TrailingZeros(uint(place)), bits.Len(uint(size))) - 1; level >= 0; level-- {
		if child := place + 1<<level; child < size {
			err = errors.Join(err, tree.Send(ctx, mpi.Slice(part), (child+root)%size, 0))
		}
	}
	return part, err
}
