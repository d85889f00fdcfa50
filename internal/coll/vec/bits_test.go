package vec

import (
	"bytes"
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"unsafe"
)

func TestEveryWayOfCombiningGivesTheSameBits(t *testing.T) {
	type (
		count  int16
		metres float32
		phase  complex128
	)
	testIntegers[int](t)
	testIntegers[int8](t)
	testIntegers[int16](t)
	testIntegers[int32](t)
	testIntegers[int64](t)
	testIntegers[uint](t)
	testIntegers[uint8](t)
	testIntegers[uint16](t)
	testIntegers[uint32](t)
	testIntegers[uint64](t)
	testIntegers[uintptr](t)
	testIntegers[count](t)
	testReals(t, floatEdges[float32]())
	testReals(t, floatEdges[float64]())
	testReals(t, floatEdges[metres]())
	testNumbers(t, complexEdges[complex64, float32]())
	testNumbers(t, complexEdges[complex128, float64]())
	testNumbers(t, complexEdges[phase, float64]())
}

func testIntegers[T integer](t *testing.T) {
	top := T(1) << (8*unsafe.Sizeof(T(0)) - 1)
	half := T(1) << (4 * unsafe.Sizeof(T(0)))
	edges := []T{0, 1, 2, half - 1, half, top - 1, top, top + 1, ^T(1), ^T(0)}
	testReals(t, edges)
	left, right := operands(edges)
	sameBits(t, "And", And, left, right)
	sameBits(t, "Or", Or, left, right)
	sameBits(t, "Xor", Xor, left, right)
}

func testReals[T ordered](t *testing.T, edges []T) {
	testNumbers(t, edges)
	left, right := operands(edges)
	sameBits(t, "Min", Min, left, right)
	sameBits(t, "Max", Max, left, right)
	leftLocations, rightLocations := locations(left, right)
	sameBits(t, "MinLoc", MinLoc[T, location[T]], leftLocations, rightLocations)
	sameBits(t, "MaxLoc", MaxLoc[T, location[T]], leftLocations, rightLocations)
}

func testNumbers[T number](t *testing.T, edges []T) {
	left, right := operands(edges)
	sameBits(t, "Sum", Sum, left, right)
	sameBits(t, "Prod", Prod, left, right)
}

// floatEdges returns, with either sign: zero, the least and the greatest number, 1, 1/3,
// infinity, and NaNs that are signalling, quiet, and quiet with a payload.
func floatEdges[F float]() []F {
	if unsafe.Sizeof(F(0)) == 4 {
		return reinterpret[F](withEitherSign[uint32](1<<31, 0, 1, 0x7f7fffff, 0x3f800000, 0x3eaaaaab, 0x7f800000, 0x7f800001, 0x7fc00000, 0x7fc00077))
	}
	return reinterpret[F](withEitherSign(1<<63, 0, 1, 0x7fefffffffffffff, 0x3ff0<<48, math.Float64bits(1.0/3), 0x7ff0<<48, 0x7ff0<<48|1, 0x7ff8<<48, 0x7ff8<<48|77))
}

func withEitherSign[U integer](sign U, magnitudes ...U) (all []U) {
	for _, m := range magnitudes {
		all = append(all, m, m|sign)
	}
	return all
}

// complexEdges has each edge of the floats in each part, beside several others.
func complexEdges[C number, F float]() []C {
	parts := floatEdges[F]()
	edges := make([]C, 3*len(parts))
	for i := range edges {
		pair := reinterpret[F](edges[i : i+1])
		pair[0], pair[1] = parts[i%len(parts)], parts[(7*i+i/len(parts)*5)%len(parts)]
	}
	return edges
}

// operands returns every pair of the edges, and pairs of random bits, in a random order.
func operands[T number](edges []T) (left, right []T) {
	source := rand.NewChaCha8([32]byte{})
	left, right = make([]T, 500), make([]T, 500)
	_, _ = source.Read(reinterpret[byte](left))
	_, _ = source.Read(reinterpret[byte](right))
	for _, a := range edges {
		for _, b := range edges {
			left, right = append(left, a), append(right, b)
		}
	}
	rand.New(source).Shuffle(len(left), func(i, j int) {
		left[i], left[j], right[i], right[j] = left[j], left[i], right[j], right[i]
	})
	return left, right
}

// locations gives each pair of values a lower, an equal and a higher index, with random padding.
func locations[T ordered](leftValues, rightValues []T) (left, right []location[T]) {
	indexes := [][2]int{{math.MinInt, 7}, {3, 3}, {math.MaxInt, -1}}
	source := rand.NewChaCha8([32]byte{1})
	left, right = make([]location[T], 3*len(leftValues)), make([]location[T], 3*len(leftValues))
	_, _ = source.Read(reinterpret[byte](left))
	_, _ = source.Read(reinterpret[byte](right))
	for i := range left {
		left[i].Value, left[i].Index = leftValues[i/3], indexes[i%3][0]
		right[i].Value, right[i].Index = rightValues[i/3], indexes[i%3][1]
	}
	return left, right
}

// sameBits holds op to what the Go code alone gives: on the whole operands, on one element
// at a time, swapped, and with every length of tail at every alignment.
func sameBits[E any](t *testing.T, name string, op func(acc, in []E), left, right []E) {
	t.Run(name+"/"+reflect.TypeFor[E]().String(), func(t *testing.T) {
		want := slices.Clone(left)
		withoutKernels(func() { op(want, right) })
		compare := func(how string, got, want []E, same func(a, b *E) bool) {
			if bytes.Equal(reinterpret[byte](got), reinterpret[byte](want)) {
				return
			}
			for i := range got {
				if !same(&got[i], &want[i]) {
					t.Fatalf("%s: element %d, of %x and %x, is %x; want %x", how, i, bytesOf(&left[i]), bytesOf(&right[i]), bytesOf(&got[i]), bytesOf(&want[i]))
				}
			}
		}

		whole, single, swapped := slices.Clone(left), slices.Clone(left), slices.Clone(right)
		op(whole, right)
		compare("whole", whole, want, sameBytes)
		for i := range single {
			op(single[i:i+1], right[i:i+1])
		}
		compare("one at a time", single, want, sameBytes)
		op(swapped, left)
		compare("swapped", swapped, want, sameButForPadding)

		// The longest stride is 64 bytes. Elements outside the part must stay as they are.
		stride := 64 / int(unsafe.Sizeof(left[0]))
		got, in, wantPart := make([]E, 4*stride), make([]E, 4*stride), make([]E, 4*stride)
		for lo := range stride {
			for hi := lo; hi <= lo+2*stride+1; hi++ {
				copy(got, left)
				copy(wantPart, left)
				copy(wantPart[lo:hi], want[lo:hi])
				shifted := in[lo/2 : lo/2+hi-lo] // at another alignment than got's
				copy(shifted, right[lo:hi])
				op(got[lo:hi], shifted)
				compare("a part", got, wantPart, sameBytes)
			}
		}
	})
}

func withoutKernels(f func()) {
	defer func(saved kernelTable) { kernels = saved }(kernels)
	kernels = kernelTable{}
	f()
}

func bytesOf[E any](p *E) []byte { return reinterpret[byte](unsafe.Slice(p, 1)) }

func sameBytes[E any](a, b *E) bool { return bytes.Equal(bytesOf(a), bytesOf(b)) }

func sameButForPadding[E any](a, b *E) bool {
	typ := reflect.TypeFor[E]()
	if typ.Kind() != reflect.Struct {
		return sameBytes(a, b)
	}
	for field := range typ.Fields() {
		lo, hi := field.Offset, field.Offset+field.Type.Size()
		if !bytes.Equal(bytesOf(a)[lo:hi], bytesOf(b)[lo:hi]) {
			return false
		}
	}
	return true
}
