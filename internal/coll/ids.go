package coll

import (
	"encoding/binary"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// The lower half of the context ids is divided among the ranks of a world: each owns those whose
// remainder, divided by the world's size, is that rank. One member of the parent takes its next id
// and tells the others, so communicators made at once from different parents need no agreement.
// The members take turns, so that all their shares get used.
//
// Nobody owns the upper half, so there the members agree on an id that none of them has used. That
// takes more steps. It serves joined groups, and any other when a member's share is used up.

const (
	// noContext stands for no id. It is the world's, so no derived communicator has it.
	noContext     = 0
	firstAgreedID = 1 << 31
)

var errOutOfIDs = fmt.Errorf("%w: the 2^32 communicator ids are used up; reuse communicators", errs.ErrNoBuffer)

// usedIDs counts the ids that a rank has used, for all of its groups.
type usedIDs struct {
	own    atomic.Uint32 // of its share of the lower half
	agreed atomic.Uint64 // of the upper half, with those that agreements have passed over
}

// nextIDOwner returns the rank whose turn it is to make an id.
func (g *Group) nextIDOwner() int {
	g.derived++
	return g.derived % g.size
}

// takeOwnID returns the next of this rank's share, or noContext if it has none left or the group is joined.
func (g *Group) takeOwnID() uint32 {
	for used := &g.cfg.ids.own; g.cfg.joined == nil; {
		made := used.Load()
		id := (uint64(made)+1)*uint64(max(g.cfg.WorldSize, subsetContext+1)) + uint64(g.comm.WorldRank(g.rank))
		if id >= firstAgreedID {
			break
		}
		if used.CompareAndSwap(made, made+1) {
			return uint32(id)
		}
	}
	return noContext
}

// newContext returns an id that no member has had. Its error is the same on every rank, and so
// leaves the group usable.
func (g *Group) newContext() (uint32, error) {
	if g.cfg.joined != nil {
		return g.agreeOnID()
	}
	owner, message := g.nextIDOwner(), g.borrow(outer, 4)
	if g.rank == owner {
		binary.NativeEndian.PutUint32(message, g.takeOwnID())
	}
	g.bcast(datatype.Slice(message), owner)
	if id := binary.NativeEndian.Uint32(message); id != noContext || !g.ok() {
		return id, nil
	}
	return g.agreeOnID()
}

// agreeOnID is [Group.newContext] for an id of the upper half.
func (g *Group) agreeOnID() (uint32, error) {
	id, err := g.cfg.ids.agree(1, func(mine uint64) (uint64, error) {
		all := make([]uint64, g.size)
		all[g.rank] = mine
		g.allgather(raw.Bytes(all), raw.Bytes(all[g.rank:g.rank+1]), blocks{each: raw.SizeOf[uint64]()})
		return slices.Max(all), g.err
	})
	if !g.ok() {
		return noContext, nil
	}
	return id, err
}

// maximum returns the greatest of the values that all members give.
type maximum = func(uint64) (uint64, error)

// agree returns the first of count ids that all members have set aside. They take the greatest
// of their next ids, and try again if one of them has meanwhile given that to another agreement.
func (ids *usedIDs) agree(count uint64, greatest maximum) (uint32, error) {
	for attempt := uint64(0); ; attempt++ {
		// A random gap keeps two agreements from meeting again and again.
		first, err := greatest(ids.agreed.Load() + count*rand.Uint64N(attempt+1))
		if err != nil {
			return noContext, err
		}
		if first > math.MaxUint32 || firstAgreedID+first+count-1 > math.MaxUint32 {
			return noContext, errOutOfIDs
		}
		if conflict, err := greatest(bit(!ids.reserve(first, count))); conflict == 0 || err != nil {
			return uint32(firstAgreedID + first), err
		}
	}
}

func (ids *usedIDs) reserve(first, count uint64) bool {
	for {
		used := ids.agreed.Load()
		if used > first || ids.agreed.CompareAndSwap(used, first+count) {
			return used <= first
		}
	}
}
