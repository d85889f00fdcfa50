package datatype

import (
	"fmt"
	"math/bits"
	"reflect"
	"unsafe"

	"github.com/weft-hpc/weft/internal/errs"
)

// Buffer names the bytes of a message, in order. It refers to the caller's memory
// and copies nothing. The zero Buffer is an empty message.
type Buffer struct {
	// A Buffer has only three words, so that it is passed in registers.
	first unsafe.Pointer // the first byte of the message
	size  int            // a multiple of typ.size; 0 if typ is invalid
	typ   *Type          // nil in the zero Buffer
}

// Slice returns the buffer of all of s. T must hold no pointers; see [Of].
func Slice[T any](s []T) Buffer {
	// For a number, this finds Of[T]() with half as many loads, and the size with none.
	// The test of the size keeps out interfaces, whose zero value has no type.
	if size := int(unsafe.Sizeof(s[0])); size <= bits.UintSize/8 {
		var zero T
		if kind := reflect.TypeOf(zero).Kind(); kind <= reflect.Complex128 {
			return Buffer{unsafe.Pointer(unsafe.SliceData(s)), len(s) * size, basics[kind]}
		}
	}
	t := Of[T]()
	return Buffer{unsafe.Pointer(unsafe.SliceData(s)), len(s) * t.size, t}
}

// Value returns the buffer of *p. T must hold no pointers; see [Of].
func Value[T any](p *T) Buffer {
	if p == nil {
		return Buffer{typ: nilValue}
	}
	t := Of[T]()
	return Buffer{unsafe.Pointer(p), t.size, t}
}

var nilValue = invalid("Value: nil pointer")

// View returns the buffer of count items of type t, one extent apart, the first
// with its origin at the start of s. It is invalid if it selects a byte outside s.
// Only bytes count: t need not be built from T.
//
// A view may select a byte more than once. If it is received into, which of the
// values that byte keeps is not specified.
func View[T any](s []T, t *Type, count int) Buffer {
	return Slice(s).view(len(s), 0, t, count)
}

// ViewAt is [View] with the origin at s[origin], for types that reach backwards.
// The origin may be len(s).
func ViewAt[T any](s []T, origin int, t *Type, count int) Buffer {
	return Slice(s).view(len(s), origin, t, count)
}

// view selects from b, which is a whole slice of the given length.
func (b Buffer) view(length, origin int, t *Type, count int) Buffer {
	switch {
	case b.typ.err != nil:
		return b
	case t == nil:
		return Buffer{typ: failed(fmt.Errorf("view: %w", errNilType))}
	case t.err != nil:
		return Buffer{typ: t}
	case count < 0:
		return Buffer{typ: invalid("view: count %d is negative", count)}
	case origin < 0 || origin > length:
		return Buffer{typ: invalid("view: origin %d is outside a slice of length %d", origin, length)}
	case count == 0 || t.size == 0:
		return Buffer{}
	}
	var m checked
	at := origin * b.typ.size
	size, reach := m.mul(count, t.size), t.data.spread(at, count, t.extent, &m)
	switch {
	case m.overflowed:
		return Buffer{typ: invalid("view: count %d of a type of size %d and extent %d overflows int", count, t.size, t.extent)}
	case reach.lo < 0 || reach.hi > b.size:
		return Buffer{typ: failed(outside(b, length, origin, count, reach))}
	}
	return Buffer{unsafe.Add(b.first, at+t.first), size, t}
}

func outside(slice Buffer, length, origin, count int, reach span) error {
	cure := "use a longer slice or a smaller count"
	if reach.lo < 0 {
		cure = "use ViewAt with a later origin"
	}
	return errs.Invalid("view: count %d from origin %d reaches bytes [%d, %d), outside a slice of length %d (%d bytes); %s",
		count, origin, reach.lo, reach.hi, length, slice.size, cure)
}

// Size returns the number of bytes in the message, or 0 if b is invalid.
func (b Buffer) Size() int { return b.size }

// Err reports a bad argument to the call that made b, or to its type's
// constructor. The error wraps mpi.ErrInvalid.
func (b Buffer) Err() error {
	if b.typ == nil {
		return nil
	}
	return b.typ.err
}

// Bytes returns b's own memory, and true, if b is valid and contiguous.
func (b Buffer) Bytes() ([]byte, bool) {
	if b.typ != nil && b.size > b.typ.maxRun {
		return nil, false
	}
	return bytesAt(b.first, b.size), true
}

// PackAt copies the message, from byte off onwards, into dst until either ends,
// and returns the number of bytes copied. That is 0 if off is outside the message.
// It keeps no state, so pieces may be taken in any order and at the same time.
func (b Buffer) PackAt(dst []byte, off int) int { return b.transfer(pack, dst, off) }

// UnpackAt is the reverse of [Buffer.PackAt]: it stores src as the message's bytes
// from off onwards, and returns how many of them fit.
func (b Buffer) UnpackAt(src []byte, off int) int { return b.transfer(unpack, src, off) }

func (b Buffer) transfer(d direction, packed []byte, off int) int {
	if off < 0 || off >= b.size || len(packed) == 0 {
		return 0
	}
	packed = packed[:min(len(packed), b.size-off)]
	switch t := b.typ; {
	case b.size <= t.maxRun:
		d.copyRun(unsafe.Add(b.first, off), packed)
	case t.joined != nil:
		t.joined.transfer(d, packed, off)
	default:
		t.transferRepeated(d, strided{b.first, t.extent}, packed, off)
	}
	return len(packed)
}

func bytesAt(p unsafe.Pointer, n int) []byte { return unsafe.Slice((*byte)(p), n) }
