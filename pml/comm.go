package pml

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
)

// These are documented in package mpi.
const (
	MaxTag    = 1<<31 - 1
	AnySource = -1 << 30
	AnyTag    = -1<<30 + 1
	ProcNull  = -1<<30 + 2
)

// An envelope's bits are context<<32 | tag. The library's own tags are the
// negative ones, and AnyTag never ignores the sign.
const libraryBit = 1 << 31

func tagOf(bits uint64) int { return int(bits & MaxTag) }

// group maps a communicator's ranks to the world's. The world's has no tables.
type group struct {
	size, rank int
	members    []int32
	ranks      map[int32]int32 // the inverse of members

	firstWildcard time.Time
}

func (g *group) worldRank(rank int) int {
	if g.members == nil {
		return rank
	}
	return int(g.members[rank])
}

func (g *group) rankOf(worldRank int) (int, bool) {
	if g.members == nil {
		return worldRank, true
	}
	rank, ok := g.ranks[int32(worldRank)]
	return int(rank), ok
}

// Comm is a group of ranks and a context that keeps their messages apart.
type Comm struct {
	*group
	engine     *Engine
	bits       uint64
	library    *Comm
	recent     [recentPeers]recentPeer // by rank, modulo their number
	givenUp    bool                    // a wildcard was, because all other ranks are in Close
	lossesTold int                     // how many of the engine's losses its wildcard receives have reported
}

// recentPeers is enough for the neighbours in a three-dimensional grid, mostly.
const recentPeers = 8

type recentPeer struct {
	rank int
	peer *peer
}

func newComm(e *Engine, context uint32, g *group) *Comm {
	library := &Comm{group: g, engine: e, bits: uint64(context)<<32 | libraryBit}
	library.library = library
	for i := range library.recent {
		library.recent[i].rank = i + 1 // which is never looked for there
	}
	c := *library
	c.bits &^= libraryBit
	return &c
}

// Rank returns this rank's place in c.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks in c.
func (c *Comm) Size() int { return c.size }

// WorldRank translates one of c's ranks.
func (c *Comm) WorldRank(rank int) int { return c.worldRank(rank) }

// Context returns c's context id.
func (c *Comm) Context() uint32 { return uint32(c.bits >> 32) }

// Library returns c with tags that no call on c itself can match.
func (c *Comm) Library() *Comm { return c.library }

// Dup returns c's ranks in a context that they have agreed on.
func (c *Comm) Dup(context uint32) *Comm { return newComm(c.engine, context, c.group) }

// Subset returns some of c's ranks, this one among them, in a new order and in a
// context that they have agreed on.
func (c *Comm) Subset(context uint32, ranks []int) *Comm {
	g := &group{size: len(ranks), members: make([]int32, len(ranks)), ranks: make(map[int32]int32, len(ranks))}
	for i, rank := range ranks {
		g.members[i] = int32(c.worldRank(rank))
		g.ranks[g.members[i]] = int32(i)
		if rank == c.rank {
			g.rank = i
		}
	}
	return newComm(c.engine, context, g)
}

var (
	errNilComm    = errs.Invalid("the communicator is nil")
	errNilContext = errs.Invalid("the context is nil")
)

// mayBlock says whether a call that takes a context may start.
func (c *Comm) mayBlock(ctx context.Context) error {
	switch {
	case c == nil:
		return errNilComm
	case ctx == nil:
		return errNilContext
	}
	return ctx.Err()
}

// plain reports whether an operation with a recent peer may start, having no wildcard,
// ProcNull or fault to look into. It is small enough to inline.
func (c *Comm) plain(buf datatype.Buffer, rank, tag int) bool {
	return c.recent[uint(rank)%recentPeers].rank == rank && uint(tag) <= MaxTag && !c.engine.closing && buf.Err() == nil
}

// valid reports whether arguments are in order and hold no wildcard or ProcNull. It
// needs no lock.
func (c *Comm) valid(buf datatype.Buffer, rank, tag int) bool {
	return uint(rank) < uint(c.size) && uint(tag) <= MaxTag && buf.Err() == nil
}

// unlessAny lets a receive with AnyTag, as every step of a collective is, count as plain.
func unlessAny(tag int) int {
	if tag == AnyTag {
		return 0
	}
	return tag
}

// recall makes one of c's ranks a recent peer. From now on its death is noticed.
func (c *Comm) recall(rank int) *peer {
	p := c.engine.peer(c.worldRank(rank))
	c.recent[uint(rank)%recentPeers] = recentPeer{rank, p}
	return p
}

// peer returns a recent peer.
func (c *Comm) peer(rank int) *peer { return c.recent[uint(rank)%recentPeers].peer }

func (c *Comm) checkSend(buf datatype.Buffer, dst, tag int) error {
	switch {
	case uint(dst) >= uint(c.size) && dst != ProcNull:
		return errs.Invalid("destination rank %d is not 0 to %d or ProcNull", dst, c.size-1)
	case uint(tag) > MaxTag:
		return errs.Invalid("tag %d of a send is not 0 to %d", tag, MaxTag)
	}
	return buf.Err()
}

func (c *Comm) checkRecv(buf datatype.Buffer, src, tag int) error {
	switch {
	case uint(src) >= uint(c.size) && src != AnySource && src != ProcNull:
		return errs.Invalid("source rank %d is not 0 to %d, AnySource or ProcNull", src, c.size-1)
	case uint(tag) > MaxTag && tag != AnyTag:
		return errs.Invalid("tag %d is not 0 to %d or AnyTag", tag, MaxTag)
	}
	return buf.Err()
}
