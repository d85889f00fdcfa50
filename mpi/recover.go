package mpi

import (
	"context"
	"fmt"

	"github.com/weft-hpc/weft/internal/coll"
)

// Lost returns the ranks of c that this rank knows to be lost, in ascending order. It does
// not communicate, so other ranks may know of more or fewer. A rank that is lost stays so.
func (c *Comm) Lost() []int {
	if c.core() == nil {
		return nil
	}
	return c.p.Lost()
}

// Acknowledge returns what [Comm.Lost] does, and says that the program has dealt with those
// losses. Receives from [AnySource] on c then no longer fail on account of them, and neither
// do [Comm.Agree] and [Job.Close].
func (c *Comm) Acknowledge() []int {
	if c.core() == nil {
		return nil
	}
	return c.p.Acknowledge()
}

// Revoke ends the use of c on every rank: what is pending on it gives [ErrRevoked], and so
// does all that comes later but [Comm.Agree] and [Comm.Shrink]. A rank calls it to release
// those that wait for it, before it turns to recovery. It is not collective, and never waits.
//
// A transfer that has matched runs to its end, and messages that have not are dropped.
// Windows and neighborhoods that were made on c are revoked too, but other communicators are not.
func (c *Comm) Revoke() {
	if c.core() != nil {
		c.p.Revoke()
	}
}

// Agree gives every survivor the same answer: true if every rank that has answered gave ok,
// and had acknowledged the loss of each rank that has not. Afterwards [Comm.Lost] names
// those on every rank.
//
// It is collective among the survivors, who make their calls of Agree and [Comm.Shrink] on c
// in one order. It works on a communicator that is revoked or whose collectives have failed,
// and while further ranks die, and does not wait for other collectives. If ctx ends, the call
// still counts, and the others get this rank's answer.
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	ok, err := c.core().Agree(ctx, ok)
	if err != nil {
		return false, fmt.Errorf("Agree: %w", err)
	}
	return ok, nil
}

// Shrink returns a communicator of the survivors of c, who keep their order. It is collective
// as [Comm.Agree] is, and gives every survivor the same members. A rank that dies during the
// call may be one of them, which the next use shows.
func (c *Comm) Shrink(ctx context.Context) (*Comm, error) {
	return c.derivedComm(coll.Shrink(ctx, c.group()))
}
