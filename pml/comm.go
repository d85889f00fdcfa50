package pml

import (
	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/profile"
)

// These are documented in package mpi.
const (
	MaxTag    = 1<<31 - 1
	AnySource = -1 << 30
	AnyTag    = -1<<30 + 1
	ProcNull  = -1<<30 + 2
)

// The bits that an envelope is matched by are context<<32 | tag. The library's own tags,
// which collectives use, have libraryBit set. AnyTag never ignores that bit.
const libraryBit = 1 << 31

func tagOf(bits uint64) int { return int(bits & MaxTag) }

// group maps the ranks of a communicator, and of its duplicates, to those of the world.
type group struct {
	size, rank int
	members    []int32           // the world rank of each rank; nil in the world itself
	ranks      map[int32]int32   // the inverse of members
	named      paged.Table[peer] // the members that calls have named so far, by their rank here
	joined     *joined           // nil unless the group comes from a joining of jobs
}

func (g *group) worldRank(rank int) int {
	if g.members == nil {
		return rank
	}
	return int(g.members[rank])
}

func (g *group) rankOf(worldRank int) (rank int, member bool) {
	if g.members == nil {
		return worldRank, worldRank < g.size // Foreign peers are numbered from there up.
	}
	r, member := g.ranks[int32(worldRank)]
	return int(r), member
}

// Comm is a group of ranks, and a context that keeps their messages apart from all others.
type Comm struct {
	*group
	peers        *paged.Table[peer] // This is the group's table from the first use until a revocation, and otherwise noPeers.
	engine       *Engine
	bits         uint64 // of its envelopes, without the tag
	library      *Comm
	lossesTold   int  // how many of the engine's losses its wildcard receives have reported
	acknowledged int  // how many of them the program has acknowledged
	hasWildcards bool // A receive from AnySource has been resolved since it got its table.
	scope        scope
	profile      *profile.Recorder // This is the engine's, but nil for the library.
}

func newComm(e *Engine, contextID uint32, g *group) *Comm {
	library := &Comm{group: g, peers: &noPeers, scope: scope{contextID, g, &commName{ofWorld: contextID == 0}}, engine: e, bits: uint64(contextID)<<32 | libraryBit}
	library.library = library
	c := *library
	c.bits &^= libraryBit
	c.profile = e.profile
	return &c
}

// Rank returns this rank's place in c.
func (c *Comm) Rank() int { return c.rank }

// Size returns the number of ranks in c.
func (c *Comm) Size() int { return c.size }

// WorldRank translates one of c's ranks.
func (c *Comm) WorldRank(rank int) int { return c.worldRank(rank) }

// RankOf is the inverse of WorldRank, and reports whether the rank is in c.
func (c *Comm) RankOf(worldRank int) (rank int, member bool) { return c.rankOf(worldRank) }

// Context returns c's context id.
func (c *Comm) Context() uint32 { return uint32(c.bits >> 32) }

// Library returns c with tags that no call on c itself can match.
func (c *Comm) Library() *Comm { return c.library }

// Dup returns c's ranks in a context that they have agreed on.
func (c *Comm) Dup(contextID uint32) *Comm { return newComm(c.engine, contextID, c.group) }

// Subset returns some of c's ranks, this one among them, in a new order and in a
// context that they have agreed on.
func (c *Comm) Subset(contextID uint32, ranks []int) *Comm {
	g := &group{size: len(ranks), members: make([]int32, len(ranks)), ranks: make(map[int32]int32, len(ranks))}
	g.joined = c.joined
	for i, rank := range ranks {
		g.members[i] = int32(c.worldRank(rank))
		g.ranks[g.members[i]] = int32(i)
		if rank == c.rank {
			g.rank = i
		}
	}
	if contextID == c.Context() { // The library uses a part of c.
		return newComm(c.engine, contextID, g).Follow(c)
	}
	return newComm(c.engine, contextID, g)
}
