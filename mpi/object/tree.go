package object

import (
	"context"
	"errors"

	"github.com/weft-hpc/weft/mpi"
)

// overTree runs steps that send and receive on a duplicate of c, which keeps their messages apart
// from the program's. The program cannot revoke that, so no rank may leave another waiting there.
// The steps must all be taken even after a loss, and a rank that cannot take them revokes the duplicate.
func overTree(ctx context.Context, c *mpi.Comm, steps func(tree *mpi.Comm) error) error {
	tree, err := c.Dup(ctx)
	if err != nil {
		return err
	}
	if err := c.Barrier(ctx); err != nil { // A rank that passes it knows that all have the duplicate.
		tree.Revoke()
		return err
	}
	if err = steps(tree); err != nil && ctx.Err() != nil {
		tree.Revoke()
	}
	return err
}

// receive returns the next part from a rank, on a communicator that carries nothing else.
func receive(ctx context.Context, tree *mpi.Comm, src int) ([]byte, error) {
	part, _, err := mpi.RecvSlice[byte](ctx, tree, src, 0)
	if errors.Is(err, mpi.ErrNoBuffer) {
		_, _ = tree.Recv(ctx, mpi.Buffer{}, src, 0) // truncates the message, which releases the sender
	}
	return part, err
}
