package mpi

import (
	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/internal/coll/vec"
)

// Op combines two slices of one length: acc[i] = acc[i] op in[i]. It must be
// associative, but need not commute: acc always holds the lower ranks. It may be
// called on any matching sub-slices, must not write to in, and must keep neither.
//
// Ranks that give different built-in operations, or element types whose numbers differ
// in kind or size, get [ErrInvalid]. An Op of the program's own agrees with any other.
type Op[T any] func(acc, in []T)

// Real is the integer and floating-point types.
type Real interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr |
		~float32 | ~float64
}

// Number is the real and complex types.
type Number interface {
	Real | ~complex64 | ~complex128
}

// Sum is the [Op] that adds.
func Sum[T Number](acc, in []T) { vec.Sum(acc, in) }

// Prod is the [Op] that multiplies.
func Prod[T Number](acc, in []T) { vec.Prod(acc, in) }

// Min is the [Op] that keeps the lesser. As with Go's min, a NaN wins and -0 is
// less than +0.
func Min[T Real](acc, in []T) { vec.Min(acc, in) }

// Max is the [Op] that keeps the greater. As with Go's max, a NaN wins and +0 is
// greater than -0.
func Max[T Real](acc, in []T) { vec.Max(acc, in) }

// builtins lets a reduction tell these operations apart, for any element type.
var builtins = coll.NewBuiltins(Sum[int], Prod[int], Min[int], Max[int])
