package coll

import (
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Each world rank owns the context ids whose remainder, divided by the world's size,
// is that rank. One member of the parent takes its next id and tells the others,
// so communicators made at once from different parents need no agreement. The
// members take turns, so that all their shares get used.

// noContext stands for no id. It is the world's, so no derived communicator has it.
const noContext = 0

// nextIDOwner returns the rank whose turn it is to make an id.
func (g *Group) nextIDOwner() int {
	g.derived++
	return g.derived % g.size
}

// takeID returns the next of this rank's ids, or noContext if it has none left.
func (g *Group) takeID() uint32 {
	if g.cfg.Joined != nil {
		return g.cfg.Joined.take()
	}
	for {
		made := g.cfg.Contexts.Load()
		id := (uint64(made)+1)*uint64(max(g.cfg.WorldSize, subsetContext+1)) + uint64(g.comm.WorldRank(g.rank))
		if id >= firstJoinedID {
			return noContext
		}
		if g.cfg.Contexts.CompareAndSwap(made, made+1) {
			return uint32(id)
		}
	}
}

// checkID gives the same result on every rank, so its error leaves the parent usable.
func (g *Group) checkID(id uint32, owner int) error {
	if id != noContext || !g.ok() {
		return nil
	}
	return outOfIDs(owner)
}

func outOfIDs(owner int) error {
	return fmt.Errorf("%w: rank %d has used its share of the job's 2^31 communicator ids; reuse communicators", errs.ErrNoBuffer, owner)
}

// newContext returns an id that no communicator of the job has had.
func (g *Group) newContext() (uint32, error) {
	if g.cfg.Joined != nil {
		return g.newJoinedContext()
	}
	owner, message := g.nextIDOwner(), g.borrow(outer, 4)
	if g.rank == owner {
		binary.NativeEndian.PutUint32(message, g.takeID())
	}
	g.bcast(datatype.Slice(message), owner)
	id := binary.NativeEndian.Uint32(message)
	return id, g.checkID(id, owner)
}

// Dup returns a group of the same ranks with traffic of its own.
func Dup(ctx context.Context, g *Group) (child *Group, err error) {
	err = g.run(ctx, dup, func() (err error) {
		child, err = g.duplicate()
		return err
	})
	return child, err
}

func (g *Group) duplicate() (*Group, error) {
	id, err := g.newContext()
	if err != nil || !g.ok() {
		return nil, err
	}
	child := New(g.cfg, g.comm.Dup(id))
	child.place, child.derived = g.place, g.derived
	return child, nil
}

func (g *Group) subset(id uint32, ranks []int) *Group {
	child := New(g.cfg, g.comm.Subset(id, ranks))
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
		owner, all := g.nextIDOwner(), make([]choice, g.size)
		all[g.rank] = choice{color: int64(color), key: int64(key)}
		switch {
		case g.cfg.Joined != nil:
			id, err := g.newJoinedContext()
			if err != nil {
				return err
			}
			all[g.rank].id = int64(id)
		case g.rank == owner:
			all[g.rank].id = int64(g.takeID())
		}
		g.allgather(raw.Bytes(all), raw.Bytes(all[g.rank:g.rank+1]), blocks{each: raw.SizeOf[choice]()})
		id := uint32(all[owner].id)
		if err := g.checkID(id, owner); err != nil || !g.ok() || color < 0 {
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

// Sub returns the group of the ranks that differ from this one only in some dimensions of a
// grid, which has these lengths and is in row-major order.
func Sub(ctx context.Context, g *Group, dims, keep []int) (child *Group, err error) {
	err = g.run(ctx, sub, func() error {
		kept := make([]int, len(dims))
		for _, dim := range keep {
			if dim < 0 || dim >= len(dims) {
				return errs.Invalid("dimension %d is outside 0..%d", dim, len(dims)-1)
			}
			if kept[dim]++; kept[dim] > 1 {
				return errs.Invalid("keep has dimension %d twice", dim)
			}
		}
		for dim, n := range dims {
			g.agreeOn(2*n + kept[dim])
		}
		g.barrier() // Every rank hears if another has a different grid.
		id, err := g.newContext()
		if err == nil && g.ok() {
			child = g.subset(id, g.ranksWhere(func(rank int) bool { return differOnlyIn(dims, kept, rank, g.rank) }))
		}
		return err
	})
	return child, err
}

// differOnlyIn reports whether two ranks have the same coordinate in each dimension for which kept is 0.
func differOnlyIn(dims, kept []int, a, b int) bool {
	for dim, n := range slices.Backward(dims) {
		if kept[dim] == 0 && a%n != b%n {
			return false
		}
		a, b = a/n, b/n
	}
	return true
}
