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

// Integer is the integer types.
type Integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 |
		~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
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

// And is the [Op] that keeps the bits that are set on every rank.
func And[T Integer](acc, in []T) { vec.And(acc, in) }

// Or is the [Op] that keeps the bits that are set on any rank.
func Or[T Integer](acc, in []T) { vec.Or(acc, in) }

// Xor is the [Op] that keeps the bits that are set on an odd number of ranks.
func Xor[T Integer](acc, in []T) { vec.Xor(acc, in) }

// All is the [Op] that gives true where every rank has true.
func All(acc, in []bool) { vec.All(acc, in) }

// Any is the [Op] that gives true where any rank has true.
func Any(acc, in []bool) { vec.Any(acc, in) }

// Loc is a value with the place where it was found, such as a rank, for [MinLoc] and [MaxLoc].
type Loc[T Real] struct {
	Value T
	Index int
}

// MinLoc is the [Op] that keeps the least Value, as [Min] gives it, with its Index. Of
// equal Values the lower Index wins. Here -0 equals +0, and one NaN equals another.
func MinLoc[T Real](acc, in []Loc[T]) { vec.MinLoc[T](acc, in) }

// MaxLoc is [MinLoc] for the greatest Value, as [Max] gives it.
func MaxLoc[T Real](acc, in []Loc[T]) { vec.MaxLoc[T](acc, in) }

// builtins lets a reduction tell these operations apart, for any element type.
var builtins = coll.NewBuiltins(
	Sum[int], Prod[int], Min[int], Max[int], And[int], Or[int], Xor[int], All, Any, MinLoc[int], MaxLoc[int],
)
