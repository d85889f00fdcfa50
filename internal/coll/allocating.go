package coll

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// The collectives in this file return new slices. They first exchange lengths, in
// bytes, and then data. A rank that will not allocate so much still takes its steps,
// with no buffer, so that the others do not wait for it.

// Gatherv returns, on root, every rank's slice.
func Gatherv[T any](ctx context.Context, g *Group, mine []T, root int) ([][]T, error) {
	var got received[T]
	err := g.run(ctx, gatherv, func() error {
		if err := checkRooted[T](g, root); err != nil {
			return err
		}
		g.address(g.record, root, len(raw.Bytes(mine)))
		var sizes []int
		if g.rank == root {
			sizes = make([]int, g.size)
		}
		g.gather(raw.Bytes(sizes), raw.Bytes([]int{len(raw.Bytes(mine))}), root)
		if got.allocate(g, sizes) {
			g.gatherDirect(got.blocks.over(got.bytes), datatype.Slice(raw.Bytes(mine)), root)
			got.divide(g)
		}
		return nil
	})
	return got.parts, err
}

// Allgatherv returns every rank's slice.
func Allgatherv[T any](ctx context.Context, g *Group, mine []T) ([][]T, error) {
	var got received[T]
	err := g.run(ctx, allgatherv, func() error {
		if err := checkType[T](); err != nil {
			return err
		}
		own, sizes := raw.Bytes(mine), g.borrowSizes(g.size)
		if g.record != nil {
			g.record.Contribute(len(own))
		}
		for rank := range sizes {
			sizes[rank] = len(own)
		}
		if g.goesDirect() {
			got.exchange(g, sizes, func(int) []byte { return own })
			return nil
		}
		if g.swapSizes(allgather, sizes); got.allocate(g, sizes) {
			g.allgather(got.bytes, own, got.blocks)
			got.divide(g)
		}
		return nil
	})
	return got.parts, err
}

// Scatterv returns this rank's element of root's parts.
func Scatterv[T any](ctx context.Context, g *Group, parts [][]T, root int) ([]T, error) {
	var got received[T]
	err := g.run(ctx, scatterv, func() error {
		if err := checkRooted[T](g, root); err != nil {
			return err
		}
		if g.rank != root {
			parts = nil
		} else if err := g.checkParts(len(parts)); err != nil {
			return err
		}
		addressParts(g, parts)
		size := make([]int, 1)
		g.scatter(raw.Bytes(size), raw.Bytes(sizesOf(parts)), root)
		if !got.allocate(g, size) {
			return nil
		}
		if g.rank != root {
			g.recv(root, got.bytes)
		}
		for rank, part := range parts {
			if rank == root {
				copy(got.bytes, raw.Bytes(part))
			} else {
				g.addSend(rank, datatype.Slice(part))
				g.transferIfFull()
			}
		}
		g.transfer()
		got.divide(g)
		return nil
	})
	if err != nil {
		return nil, err
	}
	return got.parts[0], nil
}

// Alltoallv sends parts[r] to rank r, and returns what each rank sent this one.
// Short parts travel with their lengths, and empty ones cost no message.
func Alltoallv[T any](ctx context.Context, g *Group, parts [][]T) ([][]T, error) {
	var got received[T]
	err := g.run(ctx, alltoallv, func() error {
		if err := checkType[T](); err != nil {
			return err
		}
		if err := g.checkParts(len(parts)); err != nil {
			return err
		}
		addressParts(g, parts)
		sizes := g.borrowSizes(g.size)
		for rank, part := range parts {
			sizes[rank] = len(raw.Bytes(part))
		}
		got.exchange(g, sizes, func(rank int) []byte { return raw.Bytes(parts[rank]) })
		return nil
	})
	return got.parts, err
}

// exchange sends each rank its part, of sizes[rank] bytes, and receives theirs.
func (a *received[T]) exchange(g *Group, sizes []int, partFor func(rank int) []byte) {
	var o openings
	if g.goesDirect() {
		o = g.swapOpenings(sizes, partFor)
	} else {
		g.swapSizes(alltoall, sizes)
	}
	if a.allocate(g, sizes) {
		g.swapRest(&o, sizes, a.blocks, a.bytes, partFor)
		a.divide(g)
	}
}

// swapRest moves the parts that no opening has carried. It fills all with parts of these sizes,
// unless the call has failed.
func (g *Group) swapRest(o *openings, sizes []int, in blocks, all []byte, partFor func(rank int) []byte) {
	for round := range g.size {
		peer := g.pairedWith(round)
		room := in.of(all, peer)
		if peer == g.rank {
			copy(room, partFor(peer))
			continue
		}
		if out := partFor(peer); !o.carries(len(out)) {
			g.addSend(peer, datatype.Slice(out))
		}
		g.addRestRecv(o, peer, sizes[peer], room)
		g.transferIfFull()
	}
	g.transfer()
}

// borrowSizes returns n numbers, with any values.
func (g *Group) borrowSizes(n int) []int {
	g.sizes = slices.Grow(g.sizes[:0], n)[:n]
	return g.sizes
}

// swapSizes runs an allgather or an all-to-all of sizes, in place, and on shared memory if it can.
func (g *Group) swapSizes(k kind, sizes []int) {
	c := call{kind: k, dst: raw.Bytes(sizes), src: raw.Bytes(sizes)}
	if k == allgather {
		c.src = raw.Bytes(sizes[g.rank:][:1])
	}
	switch {
	case !g.neverShares && g.executeShared(&c, nil):
	case k == allgather:
		g.allgather(c.dst, c.src, blocks{each: len(c.src)})
	default:
		g.alltoall(c.dst, c.src)
	}
}

func unlessEmpty(peer, size int) int {
	if size == 0 {
		return nobody
	}
	return peer
}

func sizesOf[T any](parts [][]T) []int {
	sizes := make([]int, len(parts))
	for i, part := range parts {
		sizes[i] = len(raw.Bytes(part))
	}
	return sizes
}

// maxAllocation is more than any machine holds, and less than the size at which make panics.
const maxAllocation = min(1<<46, math.MaxInt)

// received is one allocation for parts whose sizes other ranks chose.
type received[T any] struct {
	all    []T
	bytes  []byte
	blocks blocks
	parts  [][]T
}

// allocate makes room for parts of these sizes, and reports whether to go on. Past
// the limit it fails the call and leaves every block empty: Go cannot recover from
// an allocation that is too large.
func (a *received[T]) allocate(g *Group, sizes []int) bool {
	if !g.ok() {
		return false
	}
	total, limit := 0, int(min(g.cfg.MaxAlloc, maxAllocation))
	for _, size := range sizes {
		if size < 0 || size > limit-total {
			g.fail(fmt.Errorf("%w: the result has at least %d bytes and the limit is %d; use the Into form, or raise WEFT_MAX_ALLOC",
				errs.ErrNoBuffer, uint64(total)+uint64(size), limit), difference{cause: pastMaxAlloc})
			return true
		}
		total += size
	}
	if unit := raw.SizeOf[T](); unit > 0 {
		a.all = make([]T, (total+unit-1)/unit)
		a.bytes = raw.Bytes(a.all)[:total]
	} else {
		a.bytes = make([]byte, total)
	}
	g.blocking.dstOffsets.set(sizes, 1)
	a.blocks = g.blocking.dstOffsets.blocks()
	return true
}

// divide cuts what arrived into parts.
func (a *received[T]) divide(g *Group) {
	count := len(a.blocks.starts) - 1
	if count == 0 || !g.ok() {
		return
	}
	parts := make([][]T, count)
	for i := range parts {
		parts[i] = a.part(g, i)
	}
	if g.ok() {
		a.parts = parts
	}
}

// part returns block i as elements, which cannot grow into the next, or nil if the call has failed.
func (a *received[T]) part(g *Group, i int) []T {
	if !g.ok() {
		return nil
	}
	lo, hi, unit := a.blocks.starts[i], a.blocks.starts[i+1], raw.SizeOf[T]()
	if hi > lo && (unit == 0 || (hi-lo)%unit != 0) {
		g.fail(fmt.Errorf("%w: a part of %d bytes is no whole number of %d-byte elements", errs.ErrTruncated, hi-lo, unit),
			difference{cause: otherType})
		return nil
	}
	lo, hi = lo/max(unit, 1), hi/max(unit, 1)
	return a.all[lo:hi:hi]
}
