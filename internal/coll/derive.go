package coll

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Each world rank owns the context ids that leave it as their remainder by the
// world's size. One member of the parent takes its next id and tells the others,
// so communicators made at once from different parents need no agreement. The
// members take turns, so that all their shares get used.

// noContext, being the world's id, is never made.
const noContext = 0

// minter returns the rank whose turn it is to make an id.
func (g *Group) minter() int {
	g.derived++
	return g.derived % g.size
}

func (g *Group) mint() uint32 {
	for {
		made := g.job.Contexts.Load()
		id := (uint64(made)+1)*uint64(g.job.Size) + uint64(g.comm.WorldRank(g.rank))
		if id > math.MaxUint32 {
			return noContext
		}
		if g.job.Contexts.CompareAndSwap(made, made+1) {
			return uint32(id)
		}
	}
}

// checkMinted is alike on every rank, so it leaves the parent usable.
func (g *Group) checkMinted(id uint32, minter int) error {
	if id != noContext || !g.ok() {
		return nil
	}
	return fmt.Errorf("%w: rank %d has used its share of the job's 2^32 communicator ids; reuse communicators", errs.ErrNoBuffer, minter)
}

// newContext returns an id that no communicator of the job has had.
func (g *Group) newContext() (uint32, error) {
	minter, id := g.minter(), borrow[uint32](g, whole, 1)
	if g.rank == minter {
		id[0] = g.mint()
	}
	g.bcast(datatype.Slice(id), minter)
	return id[0], g.checkMinted(id[0], minter)
}

// Dup returns a group of the same ranks with traffic of its own.
func Dup(ctx context.Context, g *Group) (child *Group, err error) {
	err = g.run(ctx, dup, func() error {
		id, err := g.newContext()
		if err == nil && g.ok() {
			child = New(g.job, g.comm.Dup(id))
			child.place, child.derived = g.place, g.derived
		}
		return err
	})
	return child, err
}

func (g *Group) subset(id uint32, ranks []int) *Group {
	child := New(g.job, g.comm.Subset(id, ranks))
	child.derived = g.derived
	return child
}

// SplitShared returns the group of the ranks on this host.
func SplitShared(ctx context.Context, g *Group) (child *Group, err error) {
	err = g.run(ctx, splitShared, func() error {
		id, err := g.newContext()
		if err == nil && g.ok() {
			here := g.host(g.rank)
			child = g.subset(id, g.ranksWhere(func(rank int) bool { return g.host(rank) == here }))
		}
		return err
	})
	return child, err
}

// Split returns the group of the ranks that give this color, ordered by key, or
// nil for a negative color. The groups share an id, as they share no rank.
func Split(ctx context.Context, g *Group, color, key int) (child *Group, err error) {
	type choice struct{ color, key, id int64 }
	err = g.run(ctx, split, func() error {
		minter, all := g.minter(), make([]choice, g.size)
		all[g.rank] = choice{color: int64(color), key: int64(key)}
		if g.rank == minter {
			all[g.rank].id = int64(g.mint())
		}
		g.allgather(raw.Bytes(all), raw.Bytes(all[g.rank:g.rank+1]), blocks{each: raw.SizeOf[choice]()})
		id := uint32(all[minter].id)
		if err := g.checkMinted(id, minter); err != nil || !g.ok() || color < 0 {
			return err
		}
		ranks := g.ranksWhere(func(rank int) bool { return all[rank].color == int64(color) })
		slices.SortStableFunc(ranks, func(a, b int) int { return cmp.Compare(all[a].key, all[b].key) })
		child = g.subset(id, ranks)
		return nil
	})
	return child, err
}

func (g *Group) ranksWhere(chosen func(rank int) bool) []int {
	var ranks []int
	for rank := range g.size {
		if chosen(rank) {
			ranks = append(ranks, rank)
		}
	}
	return ranks
}
