package coll

import (
	"fmt"
	"unsafe"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

func checkType[T any]() error {
	if err := datatype.Slice[T](nil).Err(); err != nil {
		return fmt.Errorf("element type: %w", err)
	}
	return nil
}

func (g *Group) checkRoot(root int) error {
	if root < 0 || root >= g.size {
		return errs.Invalid("root %d is outside 0..%d", root, g.size-1)
	}
	return nil
}

func checkRooted[T any](g *Group, root int) error {
	if err := g.checkRoot(root); err != nil {
		return err
	}
	return checkType[T]()
}

// sameOrDisjoint reports whether two slices have one length, and are the same memory or share none.
func sameOrDisjoint[T any](a, b []T) bool {
	distance := uintptr(unsafe.Pointer(unsafe.SliceData(a))) - uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return len(a) == len(b) && (distance == 0 || min(distance, -distance) >= uintptr(len(a))*unsafe.Sizeof(a[0]))
}

func checkSameOrDisjoint[T any](dst, src []T) error {
	switch {
	case sameOrDisjoint(dst, src):
		return nil
	case len(dst) != len(src):
		return errs.Invalid("dst has %d elements and src has %d; they must be equally long", len(dst), len(src))
	}
	return errs.Invalid("dst and src overlap in part; they must be the same slice or share nothing")
}

// argNames are what the caller calls a buffer of all ranks' blocks, and one of its own.
type argNames struct{ all, own string }

var (
	gatherArgs  = argNames{all: "dst", own: "src"}
	gathervArgs = argNames{all: "dst", own: "mine"}
	scatterArgs = argNames{all: "src", own: "dst"}
)

// checkEven accepts a buffer that holds a block as long as own for each rank.
func checkEven[T any](g *Group, n argNames, all, own []T) error {
	if len(all)%g.size != 0 || len(all)/g.size != len(own) {
		return errs.Invalid("%s has %d elements; it must hold the %d of %s for each of %d ranks",
			n.all, len(all), len(own), n.own, g.size)
	}
	return checkAlias(n, all, own, g.rank*len(own))
}

// checkCounted accepts a buffer that holds a block of counts[rank] for each rank, and sets o to those blocks.
func checkCounted[T any](g *Group, n argNames, all, own []T, counts []int, o *offsets) error {
	if err := g.checkCounts("counts", counts, n.all, len(all)); err != nil {
		return err
	}
	if len(own) != counts[g.rank] {
		return errs.Invalid("%s has %d elements, but counts[%d] is %d", n.own, len(own), g.rank, counts[g.rank])
	}
	o.set(counts, raw.SizeOf[T]())
	start := 0
	for _, count := range counts[:g.rank] {
		start += count
	}
	return checkAlias(n, all, own, start)
}

// checkAlias accepts own if it is the block of all at start, or no part of all.
func checkAlias[T any](n argNames, all, own []T, start int) error {
	if raw.Overlap(all, own) && !same(all[start:], own) {
		return errs.Invalid("%s overlaps %s; it must be this rank's block of %[2]s or share nothing with it", n.own, n.all)
	}
	return nil
}

// checkCounts accepts a count for each rank, if they add up to a buffer's length.
func (g *Group) checkCounts(name string, counts []int, buffer string, length int) error {
	if len(counts) != g.size {
		return errs.Invalid("%s has %d entries for %d ranks", name, len(counts), g.size)
	}
	left := length
	for rank, count := range counts {
		if count < 0 {
			return errs.Invalid("%s[%d] is %d", name, rank, count)
		}
		if left -= count; left < 0 {
			return errs.Invalid("%s add up to more than the %d elements of %s", name, length, buffer)
		}
	}
	if left > 0 {
		return errs.Invalid("%s add up to %d, but %s has %d elements", name, length-left, buffer, length)
	}
	return nil
}

func (g *Group) checkParts(parts int) error {
	if parts != g.size {
		return errs.Invalid("parts has %d entries for %d ranks", parts, g.size)
	}
	return nil
}
