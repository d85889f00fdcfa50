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
	least
	greatest
)

// Sum adds in to acc.
func Sum[T number](acc, in []T) {
	if single(acc, in) && store(acc, acc[0]+in[0]) {
		return
	}
	if !floats(sum, acc, in) {
		for i := range min(len(acc), len(in)) {
			acc[i] += in[i]
		}
	}
}

// Prod multiplies acc by in.
func Prod[T number](acc, in []T) {
	if single(acc, in) && store(acc, acc[0]*in[0]) {
		return
	}
	if !floats(prod, acc, in) {
		for i := range min(len(acc), len(in)) {
			acc[i] *= in[i]
		}
	}
}

// Min lowers acc to in.
func Min[T ordered](acc, in []T) {
	if single(acc, in) && store(acc, min(acc[0], in[0])) {
		return
	}
	if !floats(least, acc, in) {
		for i := range min(len(acc), len(in)) {
			acc[i] = min(acc[i], in[i])
		}
	}
}

// Max raises acc to in.
func Max[T ordered](acc, in []T) {
	if single(acc, in) && store(acc, max(acc[0], in[0])) {
		return
	}
	if !floats(greatest, acc, in) {
		for i := range min(len(acc), len(in)) {
			acc[i] = max(acc[i], in[i])
		}
	}
}

// A reduction of one number is the commonest, and needs none of what follows unless it gives a NaN.

func single[T number](acc, in []T) bool { return len(acc) == 1 && len(in) > 0 }

func store[T number](acc []T, v T) bool {
	if v == v {
		acc[0] = v
	}
	return v == v
}

// floats applies op and returns true if that is an operation on floats, as the
// sum of complex numbers is.
func floats[T number](op operation, acc, in []T) bool {
	n := min(len(acc), len(in))
	switch kind := reflect.TypeFor[T]().Kind(); {
	case kind == reflect.Float64, kind == reflect.Complex128 && op == sum:
		apply(op, as[float64](acc[:n]), as[float64](in[:n]))
	case kind == reflect.Float32, kind == reflect.Complex64 && op == sum:
		apply(op, as[float32](acc[:n]), as[float32](in[:n]))
	default:
		return false
	}
	return true
}

// as returns the floats that s consists of.
func as[F float, T number](s []T) []F {
	return unsafe.Slice((*F)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(T(0))/unsafe.Sizeof(F(0))))
}

// few is the length below which vector instructions have nothing to do.
const few = 8

func apply[F float](op operation, acc, in []F) {
	if len(acc) >= few {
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
	case least:
		for i, v := range in {
			acc[i] = canonical(min(acc[i], v))
		}
	case greatest:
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
