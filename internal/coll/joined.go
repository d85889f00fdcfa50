package coll

import (
	"context"
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
	"github.com/weft-hpc/weft/pml"
)

// The lower half of the context ids is divided among the ranks of a world. The upper half is
// for joined groups, which have ranks of several jobs or are derived from one that has. No rank
// owns a part of it beforehand, so the members agree on ids that none of them has used.

// firstJoinedID starts the upper half.
const firstJoinedID = 1 << 31

// idsEach is how many ids a joining sets aside for each member, for calls that cannot wait
// for an agreement.
const idsEach = 256

var errOutOfJoinedIDs = fmt.Errorf("%w: the 2^31 ids for communicators of several jobs are used up; reuse communicators", errs.ErrNoBuffer)

// JoinedIDs records the ids of the upper half that a rank has used. The zero value has used none.
type JoinedIDs struct{ used atomic.Uint64 }

// maximum returns the greatest of the values that all members give.
type maximum = func(uint64) (uint64, error)

// agree returns the first of count ids that all members have set aside. They take the greatest
// of their next ids, and try again if one of them has meanwhile given that to another agreement.
func (ids *JoinedIDs) agree(count uint64, greatest maximum) (uint32, error) {
	for attempt := uint64(0); ; attempt++ {
		// A random gap keeps two agreements from meeting again and again.
		first, err := greatest(ids.used.Load() + count*rand.Uint64N(attempt+1))
		if err != nil {
			return noContext, err
		}
		if first > math.MaxUint32 || firstJoinedID+first+count-1 > math.MaxUint32 {
			return noContext, errOutOfJoinedIDs
		}
		if conflict, err := greatest(bit(!ids.reserve(first, count))); conflict == 0 || err != nil {
			return uint32(firstJoinedID + first), err
		}
	}
}

func (ids *JoinedIDs) reserve(first, count uint64) bool {
	for {
		used := ids.used.Load()
		if used > first || ids.used.CompareAndSwap(used, first+count) {
			return used <= first
		}
	}
}

// Joined is a rank's part in the ids of one joining.
type Joined struct {
	ids   *JoinedIDs
	first uint32 // is the id of the joining's own communicator.
	own   uint32 // is the first of this rank's, which it does not use.
	taken atomic.Uint32
}

// Join sets aside the ids of a joining of size ranks, together with them.
func (ids *JoinedIDs) Join(rank, size int, greatest maximum) (*Joined, error) {
	first, err := ids.agree(uint64(size)*idsEach, greatest)
	return &Joined{ids: ids, first: first, own: first + uint32(rank)*idsEach}, err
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

// newJoinedContext is [Group.newContext] for a joined group.
func (g *Group) newJoinedContext() (uint32, error) {
	id, err := g.cfg.Joined.ids.agree(1, func(mine uint64) (uint64, error) {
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

// maximumOver combines values up a tree and sends the result down, by messages with one tag.
func maximumOver(ctx context.Context, members *pml.Comm, t *tree, tag int) maximum {
	return func(value uint64) (uint64, error) {
		for _, child := range t.children {
			var theirs uint64
			if _, err := members.Recv(ctx, datatype.Value(&theirs), child.rank, tag); err != nil {
				return 0, err
			}
			value = max(value, theirs)
		}
		if t.parent != nobody {
			if err := members.Send(ctx, datatype.Value(&value), t.parent, tag, pml.Standard); err != nil {
				return 0, err
			}
			if _, err := members.Recv(ctx, datatype.Value(&value), t.parent, tag); err != nil {
				return 0, err
			}
		}
		for _, child := range t.children {
			if err := members.Send(ctx, datatype.Value(&value), child.rank, tag, pml.Standard); err != nil {
				return 0, err
			}
		}
		return value, nil
	}
}

// Join returns the group of a joining that g's ranks have made.
func (g *Group) Join(comm *pml.Comm, ids *Joined, host func(worldRank int) int) *Group {
	cfg := g.cfg
	cfg.Joined, cfg.Host = ids, host
	return New(cfg, comm)
}

// Host returns what [Config.Host] does.
func (g *Group) Host(worldRank int) int { return g.cfg.Host(worldRank) }
