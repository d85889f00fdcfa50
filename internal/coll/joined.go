package coll

import (
	"sync/atomic"

	"github.com/weft-hpc/weft/pml"
)

// A joined group has ranks of several jobs, or is derived from one that has.

// idsEach is how many ids a joining sets aside for each member. They are for [Shrink], in
// which one member chooses alone.
const idsEach = 256

// Joined is a rank's part in the ids of one joining.
type Joined struct {
	first uint32 // is the id of the joining's own communicator.
	own   uint32 // is the first of this rank's, which it does not use.
	taken atomic.Uint32
}

// ReserveIDs sets aside the ids of a joining of size ranks, together with them.
func (g *Group) ReserveIDs(rank, size int, greatest maximum) (*Joined, error) {
	first, err := g.cfg.ids.agree(uint64(size)*idsEach, greatest)
	return &Joined{first: first, own: first + uint32(rank)*idsEach}, err
}

// Context returns the id of the joining's own communicator.
func (j *Joined) Context() uint32 { return j.first }

// take returns the next of this rank's ids, or noContext if it has none left.
func (j *Joined) take() uint32 {
	if taken := j.taken.Add(1); taken < idsEach {
		return j.own + taken
	}
	return noContext
}

// Join returns the group of a joining that g's ranks have made.
func (g *Group) Join(comm *pml.Comm, ids *Joined, host func(worldRank int) int) *Group {
	cfg := g.cfg
	cfg.joined, cfg.Host = ids, host
	return New(cfg, comm)
}

// Host returns what [Config.Host] does.
func (g *Group) Host(worldRank int) int { return g.cfg.Host(worldRank) }
