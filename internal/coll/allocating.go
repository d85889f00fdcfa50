package coll

import (
	"context"
	"fmt"
	"math"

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
		sizes := make([]int, g.size)
		sizes[g.rank] = len(raw.Bytes(mine))
		if g.record != nil {
			g.record.Contribute(sizes[g.rank])
		}
		g.allgather(raw.Bytes(sizes), raw.Bytes(sizes[g.rank:g.rank+1]), blocks{each: raw.SizeOf[int]()})
		if got.allocate(g, sizes) {
			g.allgather(got.bytes, raw.Bytes(mine), got.blocks)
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
// Empty parts cost no message.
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
		sizes := sizesOf(parts)
		g.alltoall(raw.Bytes(sizes), raw.Bytes(sizes))
		if !got.allocate(g, sizes) {
			return nil
		}
		for round := range g.size {
			peer := g.pairedWith(round)
			out, in := raw.Bytes(parts[peer]), got.blocks.of(got.bytes, peer)
			if peer == g.rank {
				copy(in, out)
			} else {
				g.addSend(unlessEmpty(peer, len(out)), datatype.Slice(out))
				g.addRecv(unlessEmpty(peer, sizes[peer]), datatype.Slice(in))
				g.transferIfFull()
			}
		}
		g.transfer()
		got.divide(g)
		return nil
	})
	return got.parts, err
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

// divide cuts what arrived into parts, none of which can grow into the next.
func (a *received[T]) divide(g *Group) {
	count := len(a.blocks.starts) - 1
	if count == 0 || !g.ok() {
		return
	}
	parts, rest := make([][]T, count), a.all
	for i := range parts {
		size := len(a.blocks.of(a.bytes, i))
		n := min(size/max(1, raw.SizeOf[T]()), len(rest))
		if n*raw.SizeOf[T]() != size {
			g.fail(fmt.Errorf("%w: a part of %d bytes is no whole number of %d-byte elements", errs.ErrTruncated, size, raw.SizeOf[T]()),
				difference{cause: otherType})
			return
		}
		parts[i], rest = rest[:n:n], rest[n:]
	}
	a.parts = parts
}
