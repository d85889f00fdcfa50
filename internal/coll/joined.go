package coll

import (
	"cmp"
	"context"
	"errors"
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

// lossMark, plus the rank of a member that is lost, is greater than any value of an agreement on ids.
const lossMark = 1 << 63

// maximumOver combines values up a tree and sends the result down, by messages with one tag. The
// news of a loss takes the place of a value, so that no member waits for one that has given up.
func maximumOver(ctx context.Context, members *pml.Comm, t *tree, tag int) maximum {
	return func(value uint64) (_ uint64, err error) {
		receive := func(from int) {
			var theirs uint64
			if _, failed := members.Recv(ctx, datatype.Value(&theirs), from, tag); errors.Is(failed, errs.ErrPeerLost) {
				theirs = lossMark + uint64(from)
			} else {
				err = cmp.Or(err, failed)
			}
			value = max(value, theirs)
		}
		send := func(to int) {
			if err == nil {
				err = unlessLost(members.Send(ctx, datatype.Value(&value), to, tag, pml.Standard))
			}
		}
		for _, child := range t.children {
			receive(child.rank)
		}
		if t.parent != nobody {
			send(t.parent)
			receive(t.parent)
		}
		for _, child := range t.children {
			send(child.rank)
		}
		if err == nil && value >= lossMark {
			err = awaitLoss(ctx, members, int(value-lossMark), tag)
		}
		return value, err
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
