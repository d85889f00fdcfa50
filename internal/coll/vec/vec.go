// Package vec combines slices element by element, floats with vector instructions
// where there are any.
//
// A result has the same bits whichever code computes it. Processors differ in
// which NaN they pass on, and a compiler may swap operands, so every NaN that
// comes out of a float operation here is the positive quiet one with no payload.
// Min and Max are Go's: a NaN wins, and -0 is less than +0. So swapping the
// operands of a float operation changes no bit, and reductions rely on that.
//
// Each function stops at the end of the shorter slice.
package vec

import (
	"math"
	"reflect"
	"unsafe"
)

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type float interface{ ~float32 | ~float64 }

type ordered interface{ integer | float }

type number interface {
	ordered | ~complex64 | ~complex128
}

type operation int

const (
	sum operation = iota
	prod
	minimum
	maximum
)

// Sum adds in to acc.
func Sum[T number](acc, in []T) {
	if isSingle(acc, in) && storeUnlessNaN(acc, acc[0]+in[0]) {
		return
	}
	if !applyToFloats(sum, acc, in) {
		for i := range min(len(acc), len(in)) {
			acc[i] += in[i]
		}
	}
}

// Prod multiplies acc by in.
func Prod[T number](acc, in []T) {
	if isSingle(acc, in) && storeUnlessNaN(acc, acc[0]*in[0]) {
		return
	}
	if !applyToFloats(prod, acc, in) {
		for i := range min(len(acc), len(in)) {
			acc[i] *= in[i]
		}
	}
}

// Min sets each element of acc to the lesser of it and in's.
func Min[T ordered](acc, in []T) {
	if isSingle(acc, in) && storeUnlessNaN(acc, min(acc[0], in[0])) {
		return
	}
	if !applyToFloats(minimum, acc, in) {
		for i := range min(len(acc), len(in)) {
			acc[i] = min(acc[i], in[i])
		}
	}
}

// Max sets each element of acc to the greater of it and in's.
func Max[T ordered](acc, in []T) {
	if isSingle(acc, in) && storeUnlessNaN(acc, max(acc[0], in[0])) {
		return
	}
	if !applyToFloats(maximum, acc, in) {
		for i := range min(len(acc), len(in)) {
			acc[i] = max(acc[i], in[i])
		}
	}
}

// isSingle reports whether there is one number to combine. That is the commonest case,
// and needs no more than the operator unless the result is a NaN.
func isSingle[T number](acc, in []T) bool { return len(acc) == 1 && len(in) > 0 }

func storeUnlessNaN[T number](acc []T, v T) bool {
	if v == v {
		acc[0] = v
	}
	return v == v
}

// applyToFloats applies op and returns true if that is an operation on floats, as the
// sum of complex numbers is.
func applyToFloats[T number](op operation, acc, in []T) bool {
	n := min(len(acc), len(in))
	switch kind := reflect.TypeFor[T]().Kind(); {
	case kind == reflect.Float64, kind == reflect.Complex128 && op == sum:
		apply(op, asFloats[float64](acc[:n]), asFloats[float64](in[:n]))
	case kind == reflect.Float32, kind == reflect.Complex64 && op == sum:
		apply(op, asFloats[float32](acc[:n]), asFloats[float32](in[:n]))
	default:
		return false
	}
	return true
}

// asFloats returns the floats that s consists of.
func asFloats[F float, T number](s []T) []F {
	return unsafe.Slice((*F)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(T(0))/unsafe.Sizeof(F(0))))
}

// minVector is the length below which vector instructions have nothing to do.
const minVector = 8

func apply[F float](op operation, acc, in []F) {
	if len(acc) >= minVector {
		done := vector(op, acc, in)
		acc, in = acc[done:], in[done:]
	}
	scalar(op, acc, in)
}

func scalar[F float](op operation, acc, in []F) {
	in = in[:len(acc)]
	switch op {
	case sum:
		for i, v := range in {
			acc[i] = canonical(acc[i] + v)
		}
	case prod:
		for i, v := range in {
			acc[i] = canonical(acc[i] * v)
		}
	case minimum:
		for i, v := range in {
			acc[i] = canonical(min(acc[i], v))
		}
	case maximum:
		for i, v := range in {
			acc[i] = canonical(max(acc[i], v))
		}
	}
}

func canonical[F float](v F) F {
	if v != v {
		return F(math.Float32frombits(0x7fc00000)) // widens to 0x7ff8000000000000
	}
	return v
}
