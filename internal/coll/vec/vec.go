// Package vec combines slices element by element. Kernels in AVX2 or NEON do as much of a
// slice as fills their registers, and Go code does the rest. The module in gen writes them.
//
// A result has the same bits whichever code computes it. Processors differ in
// which NaN they pass on, and a compiler may swap operands, so every NaN that
// comes out of an operation here is the positive quiet one with no payload. No product is
// fused with a sum. Min and Max are Go's: a NaN wins, and -0 is less than +0. So swapping
// the operands of an operation changes no bit, and reductions rely on that.
//
// Each function stops at the end of the shorter slice.
package vec

import (
	"math"
	"reflect"
	"unsafe"
)

//go:generate go run -C gen . ..

type integer interface {
	~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64 | ~uintptr
}

type float interface{ ~float32 | ~float64 }

type ordered interface{ integer | float }

type number interface {
	ordered | ~complex64 | ~complex128
}

// Sum adds in to acc.
func Sum[T number](acc, in []T) {
	if isSingle(acc, in) && storeUnlessNaN(acc, acc[0]+in[0]) {
		return
	}
	acc, in = vector[T](sum, acc, in)
	for i, v := range in {
		if acc[i] += v; isNaN(acc[i]) {
			replaceNaNs(&acc[i])
		}
	}
}

// Prod multiplies acc by in.
func Prod[T number](acc, in []T) {
	// Only a complex128 has 16 bytes. The products within a complex64 are exact, as Go
	// computes them in float64, so fusing those changes nothing.
	if unsafe.Sizeof(T(0)) == 16 {
		prod128(reinterpret[complex128](acc), reinterpret[complex128](in))
		return
	}
	if isSingle(acc, in) && storeUnlessNaN(acc, acc[0]*in[0]) {
		return
	}
	acc, in = vector[T](prod, acc, in)
	for i, v := range in {
		if acc[i] *= v; isNaN(acc[i]) {
			replaceNaNs(&acc[i])
		}
	}
}

// prod128 converts each product, which forbids the compiler to fuse it with the sum.
func prod128(acc, in []complex128) {
	if len(acc) > 1 {
		acc, in = vector[complex128](prod, acc, in)
	}
	for i := range min(len(acc), len(in)) {
		a, b, c, d := real(acc[i]), imag(acc[i]), real(in[i]), imag(in[i])
		acc[i] = complex(canonical(float64(a*c)-float64(b*d)), canonical(float64(a*d)+float64(b*c)))
	}
}

// Min sets each element of acc to the lesser of it and in's.
func Min[T ordered](acc, in []T) {
	if isSingle(acc, in) && storeUnlessNaN(acc, min(acc[0], in[0])) {
		return
	}
	acc, in = vector[T](minimum, acc, in)
	for i, v := range in {
		acc[i] = canonical(min(acc[i], v))
	}
}

// Max sets each element of acc to the greater of it and in's.
func Max[T ordered](acc, in []T) {
	if isSingle(acc, in) && storeUnlessNaN(acc, max(acc[0], in[0])) {
		return
	}
	acc, in = vector[T](maximum, acc, in)
	for i, v := range in {
		acc[i] = canonical(max(acc[i], v))
	}
}

// And clears the bits of acc that are clear in in.
func And[T integer](acc, in []T) {
	if isSingle(acc, in) {
		acc[0] &= in[0]
		return
	}
	acc, in = vector[T](and, acc, in)
	for i, v := range in {
		acc[i] &= v
	}
}

// Or sets the bits of acc that are set in in.
func Or[T integer](acc, in []T) {
	if isSingle(acc, in) {
		acc[0] |= in[0]
		return
	}
	acc, in = vector[T](or, acc, in)
	for i, v := range in {
		acc[i] |= v
	}
}

// Xor flips the bits of acc that are set in in.
func Xor[T integer](acc, in []T) {
	if isSingle(acc, in) {
		acc[0] ^= in[0]
		return
	}
	acc, in = vector[T](xor, acc, in)
	for i, v := range in {
		acc[i] ^= v
	}
}

// All leaves an element of acc true only if in's is true too.
func All(acc, in []bool) { And(reinterpret[byte](acc), reinterpret[byte](in)) }

// Any makes an element of acc true if in's is true.
func Any(acc, in []bool) { Or(reinterpret[byte](acc), reinterpret[byte](in)) }

// isSingle reports whether there is one number to combine. That is the commonest case,
// and needs no more than the operator unless the result is a NaN.
func isSingle[T number](acc, in []T) bool { return len(acc) == 1 && len(in) > 0 }

func storeUnlessNaN[T number](acc []T, v T) bool {
	if v == v {
		acc[0] = v
	}
	return v == v
}

// isNaN reports whether v is a NaN, or a complex number with one in it.
func isNaN[T number](v T) bool { return v != v }

// canonical returns v, or the one NaN that operations give if v is any NaN.
func canonical[T ordered](v T) T {
	if v != v {
		return T(math.Float32frombits(0x7fc00000)) // widens to 0x7ff8000000000000
	}
	return v
}

// replaceNaNs applies canonical to a float, or to each part of a complex number.
func replaceNaNs[T number](p *T) {
	if kind := reflect.TypeFor[T]().Kind(); kind == reflect.Float32 || kind == reflect.Complex64 {
		replaceNaNsIn(reinterpret[float32](unsafe.Slice(p, 1)))
	} else {
		replaceNaNsIn(reinterpret[float64](unsafe.Slice(p, 1)))
	}
}

func replaceNaNsIn[F float](parts []F) {
	for i, v := range parts {
		parts[i] = canonical(v)
	}
}

// reinterpret returns the memory of s as elements of another type, whose size divides theirs.
func reinterpret[To, From any](s []From) []To {
	var (
		from From
		to   To
	)
	return unsafe.Slice((*To)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*int(unsafe.Sizeof(from)/unsafe.Sizeof(to)))
}
