package datatype

import (
	"math"

	"github.com/weft-hpc/weft/internal/errs"
)

// maxDepth limits nesting, and with it every recursion in this package.
const maxDepth = 1000

var errNilType = errs.Invalid("nil *datatype.Type; make one with datatype.Of or another constructor")

// Type is a memory layout: a sequence of elements, each at a displacement in
// bytes from an origin.
type Type struct {
	err error
	// maxRun is the size of the longest contiguous buffer of this type. It is
	// negative if err is set, so one comparison decides [Buffer.Bytes].
	maxRun int

	bounds
	piece     // the compiled form, and the size
	first int // displacement of the first byte of the message

	shape
	scalar       scalar // set if the type is nothing but scalars of one kind, back to back
	externalSize int

	call  call
	depth int

	joined *rope // set only in the type of a buffer that Join made
}

// shape is the general form of every constructor's result: a list of blocks, repeated.
type shape struct {
	repeats int
	stride  int // bytes from one repeat to the next
	blocks  []block
}

// block is count elements, one extent apart, from displacement at in bytes.
type block struct {
	count int
	at    int
	elem  *Type
}

// Size returns the number of bytes that one t adds to a message, or 0 if t is invalid.
func (t *Type) Size() int {
	if t == nil {
		return 0
	}
	return t.size
}

// Extent returns t's lower bound and the distance from one t to the next, in
// bytes. Unless [Resized] or [Subarray] has set them, they span the elements, and
// the extent is rounded up to the strictest alignment among those.
func (t *Type) Extent() (lb, extent int) {
	if t == nil {
		return 0, 0
	}
	return t.lb, t.extent
}

// Err reports a bad argument to the constructor of t, or of a type inside t.
// The error wraps mpi.ErrInvalid.
func (t *Type) Err() error {
	if t == nil {
		return errNilType
	}
	return t.err
}

func failed(err error) *Type { return &Type{err: err, maxRun: -1} }

func invalid(format string, args ...any) *Type { return failed(errs.Invalid(format, args...)) }

// derive returns the type of shape s, whose elements are valid. It takes over
// s.blocks. The arithmetic that led to s was done with m.
func derive(c call, s shape, m *checked) *Type {
	t := &Type{call: c, bounds: s.bounds(m)}
	for _, elem := range c.elems {
		t.depth = max(t.depth, elem.depth+1)
	}
	if t.depth > maxDepth {
		return invalid("%s: types nest more than %d levels deep; list the parts in one Struct or Indexed", c.name, maxDepth)
	}
	t.shape = s.withoutEmptyBlocks()
	size := 0
	for _, b := range t.blocks {
		size = m.add(size, m.mul(s.repeats, m.mul(b.count, b.elem.size)))
		t.externalSize += s.repeats * b.count * b.elem.externalSize // at most size
	}
	if m.overflowed {
		return overflow(c.name)
	}
	t.piece, t.first = t.compile()
	t.setMaxRun()
	return t
}

func overflow(constructor string) *Type {
	return invalid("%s: the size or a bound overflows int; check the counts, strides and displacements", constructor)
}

func (s shape) withoutEmptyBlocks() shape {
	kept := s.blocks[:0]
	for _, b := range s.blocks {
		if s.repeats > 0 && b.count > 0 && b.elem.size > 0 {
			kept = append(kept, b)
		}
	}
	s.blocks = kept
	return s
}

func (t *Type) setMaxRun() {
	switch {
	case t.loop != nil:
		t.maxRun = 0
	case t.size == t.extent:
		t.maxRun = math.MaxInt
	default:
		t.maxRun = t.size
	}
}
