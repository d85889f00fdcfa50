package mpi

import (
	"context"
	"sync"

	"github.com/weft-hpc/weft/internal/coll"
)

// collState is a communicator's part in collectives. It is set up on first use.
type collState struct {
	once  sync.Once
	group *coll.Group
}

// group returns nil, which refuses every call, if c is no communicator.
func (c *Comm) group() *coll.Group {
	if c.core() == nil {
		return nil
	}
	c.coll.once.Do(func() {
		j, limits := c.job, coll.DefaultLimits()
		limits.Sharing.Early = j.rank.OwnsProcess()
		c.coll.group = coll.New(coll.Config{
			WorldSize: j.rank.Boot().Size(), Host: j.rank.Host,
			Builtins: builtins, MaxAlloc: j.rank.Settings.MaxAlloc, Limits: limits,
		}, c.p)
	})
	return c.coll.group
}

// derivedComm returns the communicator of a group derived from c's.
func (c *Comm) derivedComm(g *coll.Group, err error) (*Comm, error) {
	if g == nil {
		return nil, err
	}
	child := c.job.newComm(g.Comm())
	child.coll.once.Do(func() { child.coll.group = g })
	return child, nil
}

// Dup returns a communicator with the same ranks, whose messages and collectives
// never meet those of any other. Give one to each library, and to each goroutine
// that runs collectives. Dup is collective.
//
// A communicator is not freed: drop it. A job can make about 2^32 of them; past
// that, Dup, [Comm.Split] and [Comm.SplitShared] give [ErrNoBuffer] on every rank.
func (c *Comm) Dup(ctx context.Context) (*Comm, error) {
	return c.derivedComm(coll.Dup(ctx, c.group()))
}

// Split returns a communicator of the ranks that give the same color, numbered in
// order of key; ranks with equal keys keep their order. A rank that gives a
// negative color gets nil. Split is collective.
func (c *Comm) Split(ctx context.Context, color, key int) (*Comm, error) {
	return c.derivedComm(coll.Split(ctx, c.group(), color, key))
}

// SplitShared returns a communicator of the ranks of c that run on this host, in
// the same order. It is collective.
func (c *Comm) SplitShared(ctx context.Context) (*Comm, error) {
	return c.derivedComm(coll.SplitShared(ctx, c.group()))
}

// Subset returns a communicator of some of c's ranks, in which ranks[i] has rank i. Only
// they call it, all with the same ranks and tag, and it is not one of c's collectives.
//
// The tag meets none of the program's messages. Calls on c that a rank has under way at once
// must differ in it, and so must one that follows a call that failed.
func (c *Comm) Subset(ctx context.Context, ranks []int, tag int) (*Comm, error) {
	return c.derivedComm(coll.Subset(ctx, c.group(), ranks, tag))
}

// RankIn returns the number that other gives to one of c's ranks. It returns [ProcNull] and
// false if that is not a rank of both. It does not communicate.
func (c *Comm) RankIn(other *Comm, rank int) (int, bool) {
	if rank < 0 || rank >= c.Size() || other.Job() != c.job {
		return ProcNull, false
	}
	if there, member := c.job.rank.Joiner.RankIn(other.p, c.p.WorldRank(rank)); member {
		return there, true
	}
	return ProcNull, false
}
