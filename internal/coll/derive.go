package coll

import (
	"cmp"
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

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
	err = g.run(ctx, split, func() (err error) {
		owner, all := g.nextIDOwner(), make([]choice, g.size)
		all[g.rank] = choice{color: int64(color), key: int64(key)}
		if g.rank == owner {
			all[g.rank].id = int64(g.takeOwnID())
		}
		g.allgather(raw.Bytes(all), raw.Bytes(all[g.rank:g.rank+1]), blocks{each: raw.SizeOf[choice]()})
		id := uint32(all[owner].id)
		if id == noContext && g.ok() {
			id, err = g.agreeOnID()
		}
		if err != nil || !g.ok() || color < 0 {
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
