package coll

import (
	"context"
	"slices"
	"unsafe"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/sys/raw"
)

// Solvers wait for a short Allreduce in every iteration, so its algorithm is written
// without type parameters: generic code that another package instantiates inlines
// few of its calls, and took a third longer.

// untypedOp is an operation on two vectors of a type and length that it knows.
type untypedOp func(acc, in unsafe.Pointer)

func untyped[T any](op func(acc, in []T), n int) untypedOp {
	return func(acc, in unsafe.Pointer) { op(unsafe.Slice((*T)(acc), n), unsafe.Slice((*T)(in), n)) }
}

// register holds one short vector.
type register struct {
	words []uint64 // words, so that any element is aligned
	bytes []byte
	buf   datatype.Buffer
}

func (r *register) resize(size int) {
	r.words = slices.Grow(r.words, (size+7)/8)
	r.bytes = raw.Bytes(r.words[:cap(r.words)])[:size]
	r.buf = datatype.Slice(r.bytes)
}

func (r *register) at() unsafe.Pointer { return unsafe.Pointer(unsafe.SliceData(r.bytes)) }

// onlyDoubles reports whether [Group.double] is all of an Allreduce of so many bytes.
func (g *Group) onlyDoubles(size int) bool {
	return g != nil && size <= g.limits.short && g.pairedOff.Load()
}

// allreduceByDoubling is a whole call, for which onlyDoubles holds. Width is an element's size.
func (g *Group) allreduceByDoubling(ctx context.Context, dst, src []byte, n, width int, op untypedOp) error {
	if err := g.begin(ctx, allreduce); err != nil {
		return err
	}
	defer g.release()
	g.agreeOnVector(n, width)
	g.double(dst, src, op)
	return g.end(allreduce, nil)
}

// double swaps and combines a short vector with each partner in the butterfly.
func (g *Group) double(dst, src []byte, op untypedOp) {
	mine, theirs := &g.registers[0], &g.registers[1]
	if len(src) != len(mine.bytes) {
		mine.resize(len(src))
		theirs.resize(len(src))
	}
	copy(mine.bytes, src)
	for _, peer := range g.place.ordered.butterfly.partners {
		g.step(peer, mine.buf, peer, theirs.buf)
		if peer < g.rank {
			mine, theirs = theirs, mine
		}
		if g.ok() && len(src) > 0 {
			op(mine.at(), theirs.at())
		}
	}
	copy(dst, mine.bytes)
}
