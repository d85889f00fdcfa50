package datatype

import (
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/errs"
)

// Contiguous returns the type of count elements, one extent apart.
func Contiguous(count int, elem *Type) *Type {
	c := call{"Contiguous", []any{count}, []*Type{elem}}
	if err := c.checkElems(); err != nil {
		return failed(err)
	}
	if count < 0 {
		return invalid("Contiguous: count %d is negative", count)
	}
	return derive(c, shape{repeats: 1, blocks: []block{{count: count, elem: elem}}}, new(checked))
}

// Vector returns the type of count blocks of blockLen elements. Blocks start
// stride extents of elem apart; stride may be zero or negative.
func Vector(count, blockLen, stride int, elem *Type) *Type {
	_, extent := elem.Extent()
	return vector("Vector", count, blockLen, stride, extent, elem)
}

// HVector is [Vector] with the stride in bytes.
func HVector(count, blockLen, stride int, elem *Type) *Type {
	return vector("HVector", count, blockLen, stride, 1, elem)
}

func vector(name string, count, blockLen, stride, unit int, elem *Type) *Type {
	c := call{name, []any{count, blockLen, stride}, []*Type{elem}}
	switch err := c.checkElems(); {
	case err != nil:
		return failed(err)
	case count < 0:
		return invalid("%s: count %d is negative", name, count)
	case blockLen < 0:
		return invalid("%s: blockLen %d is negative", name, blockLen)
	}
	var m checked
	return derive(c, shape{count, m.mul(stride, unit), []block{{count: blockLen, elem: elem}}}, &m)
}

// Indexed returns the type whose block i has blockLens[i] elements and starts
// displs[i] extents of elem from the origin. The message has the blocks in the
// order given. An empty block does not affect the bounds.
func Indexed(blockLens, displs []int, elem *Type) *Type {
	_, extent := elem.Extent()
	return indexed("Indexed", blockLens, displs, extent, []*Type{elem})
}

// HIndexed is [Indexed] with the displacements in bytes.
func HIndexed(blockLens, displs []int, elem *Type) *Type {
	return indexed("HIndexed", blockLens, displs, 1, []*Type{elem})
}

// Struct is [HIndexed] with a type for each block. To pick fields from a slice of
// Go structs, take displs from unsafe.Offsetof and give the result the struct's
// size with [Resized].
func Struct(blockLens, displs []int, elems []*Type) *Type {
	if len(elems) != len(blockLens) {
		return invalid("Struct: %d blockLens but %d elems; give one of each per block", len(blockLens), len(elems))
	}
	return indexed(structName, blockLens, displs, 1, slices.Clone(elems))
}

// indexed takes one element type for all blocks, or one for each.
func indexed(name string, blockLens, displs []int, unit int, elems []*Type) *Type {
	c := call{name, []any{slices.Clone(blockLens), slices.Clone(displs)}, elems}
	if err := c.checkElems(); err != nil {
		return failed(err)
	}
	if len(displs) != len(blockLens) {
		return invalid("%s: %d blockLens but %d displs; give one of each per block", name, len(blockLens), len(displs))
	}
	var m checked
	blocks := make([]block, len(blockLens))
	for i, n := range blockLens {
		if n < 0 {
			return invalid("%s: blockLens[%d] is negative: %d", name, i, n)
		}
		blocks[i] = block{n, m.mul(displs[i], unit), elems[min(i, len(elems)-1)]}
	}
	return derive(c, shape{repeats: 1, blocks: blocks}, &m)
}

// Subarray returns the type of a box inside a row-major array of elements. In
// dimension i the array has sizes[i] elements, and the box has subsizes[i] from
// index starts[i]. The bounds are those of the whole array. Each dimension counts
// as one level of nesting.
func Subarray(sizes, subsizes, starts []int, elem *Type) *Type {
	c := call{"Subarray", []any{slices.Clone(sizes), slices.Clone(subsizes), slices.Clone(starts)}, []*Type{elem}}
	if err := c.checkElems(); err != nil {
		return failed(err)
	}
	if err := checkBox(sizes, subsizes, starts); err != nil {
		return failed(err)
	}
	t := elem
	for i := len(sizes) - 1; i >= 0 && t.err == nil; i-- {
		var m checked
		rows := block{subsizes[i], m.mul(starts[i], t.extent), t}
		t = deriveResized(call{name: c.name, elems: []*Type{t}}, rows, 0, m.mul(sizes[i], t.extent), &m)
	}
	t.call = c
	return t
}

func checkBox(sizes, subsizes, starts []int) error {
	if len(sizes) == 0 || len(subsizes) != len(sizes) || len(starts) != len(sizes) {
		return errs.Invalid("Subarray: %d sizes, %d subsizes and %d starts; give one of each per dimension, for at least one",
			len(sizes), len(subsizes), len(starts))
	}
	for i, size := range sizes {
		if size < 0 || subsizes[i] < 0 || starts[i] < 0 || subsizes[i] > size-starts[i] {
			return errs.Invalid("Subarray: in dimension %d, subsize %d from start %d does not lie within size %d",
				i, subsizes[i], starts[i], size)
		}
	}
	return nil
}

// Resized returns elem with the given lower bound and extent, in bytes. As in
// MPI, these bounds are markers: a type built from the result takes its own bounds from
// them alone, and is not padded for alignment.
func Resized(elem *Type, lb, extent int) *Type {
	c := call{resizedName, []any{lb, extent}, []*Type{elem}}
	if err := c.checkElems(); err != nil {
		return failed(err)
	}
	return deriveResized(c, block{count: 1, elem: elem}, lb, extent, new(checked))
}

func deriveResized(c call, b block, lb, extent int, m *checked) *Type {
	markers := span{lb, m.add(lb, extent), true}
	t := derive(c, shape{repeats: 1, blocks: []block{b}}, m)
	if t.err == nil {
		t.markers, t.lb, t.extent = markers, lb, extent
		t.setMaxRun()
	}
	return t
}

// checkElems returns an element's error unchanged, so that its text does not grow
// with the nesting.
func (c call) checkElems() error {
	for i, elem := range c.elems {
		switch {
		case elem == nil && c.name == structName:
			return fmt.Errorf("%s: elems[%d]: %w", c.name, i, errNilType)
		case elem == nil:
			return fmt.Errorf("%s: elem: %w", c.name, errNilType)
		case elem.err != nil:
			return elem.err
		}
	}
	return nil
}
