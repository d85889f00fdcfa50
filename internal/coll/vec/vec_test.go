package vec

import (
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"
)

func TestNaNWinsAndNegativeZeroIsLess(t *testing.T) {
	const nan, minusZero = 0x7ff8 << 48, 1 << 63
	for name, c := range map[string]struct {
		op         func(acc, in []float64)
		a, b, want uint64
	}{
		"Min of zeros":      {Min[float64], 0, minusZero, minusZero},
		"Max of zeros":      {Max[float64], 0, minusZero, 0},
		"Min of NaN":        {Min[float64], 0, nan | 5, nan},
		"Max of NaN":        {Max[float64], 0, nan | minusZero, nan},
		"Sum of infinities": {Sum[float64], 0x7ff0 << 48, 0xfff0 << 48, nan},
		"Prod of NaNs":      {Prod[float64], nan | 1, nan | 2, nan},
	} {
		for _, pair := range [][2]uint64{{c.a, c.b}, {c.b, c.a}} {
			acc := slices.Repeat([]float64{math.Float64frombits(pair[0])}, 9)
			c.op(acc, slices.Repeat([]float64{math.Float64frombits(pair[1])}, 9))
			for _, v := range acc {
				require.Equal(t, c.want, math.Float64bits(v), name)
			}
		}
	}
}

func check[T any](t *testing.T, op func(acc, in []T), a, b, want T) {
	t.Helper()
	const n = 37
	acc := slices.Repeat([]T{a}, n+1)
	op(acc, slices.Repeat([]T{b}, n))
	require.Equal(t, append(slices.Repeat([]T{want}, n), a), acc)
}

func checkReal[T ordered](t *testing.T) {
	t.Helper()
	check[T](t, Sum, 3, 5, 8)
	check[T](t, Prod, 3, 5, 15)
	check[T](t, Min, 5, 3, 3)
	check[T](t, Max, 3, 5, 5)
	type at = location[T]
	check(t, MinLoc[T, at], at{5, 1}, at{3, 2}, at{3, 2})
	check(t, MaxLoc[T, at], at{3, 1}, at{5, 2}, at{5, 2})
	check(t, MinLoc[T, at], at{3, 2}, at{3, 1}, at{3, 1})
	check(t, MaxLoc[T, at], at{3, 2}, at{3, 1}, at{3, 1})
}

func TestEveryKindOfNumberUpToTheShorterSlice(t *testing.T) {
	type metres float64
	checkReal[int8](t)
	checkReal[uint32](t)
	checkReal[int](t)
	checkReal[float32](t)
	checkReal[float64](t)
	checkReal[metres](t)
	check[complex64](t, Sum, 1+2i, 3+4i, 4+6i)
	check[complex128](t, Sum, 1+2i, 3+4i, 4+6i)
	check[complex64](t, Prod, 1+2i, 3+4i, -5+10i)
	check[complex128](t, Prod, 1+2i, 3+4i, -5+10i)
}

func TestBitwiseAndLogicalOperations(t *testing.T) {
	check[int16](t, And, 0b1100, 0b1010, 0b1000)
	check[int16](t, Or, 0b1100, 0b1010, 0b1110)
	check[int16](t, Xor, 0b1100, 0b1010, 0b0110)
	for _, a := range []bool{false, true} {
		for _, b := range []bool{false, true} {
			check(t, All, a, b, a && b)
			check(t, Any, a, b, a || b)
		}
	}
}

func TestLocationsOfNaNsAndZeros(t *testing.T) {
	type at = location[float64]
	nan, minusZero := canonical(math.NaN()), math.Copysign(0, -1)
	for name, c := range map[string]struct{ a, b, least, greatest at }{
		"a NaN wins":      {at{1, 0}, at{-math.NaN(), 5}, at{nan, 5}, at{nan, 5}},
		"NaNs are equal":  {at{math.NaN(), 7}, at{-math.NaN(), 5}, at{nan, 5}, at{nan, 5}},
		"zeros are equal": {at{0, 2}, at{minusZero, 5}, at{minusZero, 2}, at{0, 2}},
	} {
		got := []at{c.a, c.a}
		MinLoc(got[:1], []at{c.b})
		MaxLoc(got[1:], []at{c.b})
		require.Equal(t, reinterpret[uint64]([]at{c.least, c.greatest}), reinterpret[uint64](got), name)
	}
}

func TestComplexProductsAreNotFused(t *testing.T) {
	// The square of x is 1 + 2^-29 + 2^-60. A fused x*x - x*x would leave the last term.
	const x = 1 + 0x1p-30
	check[complex128](t, Prod, complex(x, x), complex(x, x), complex(0, 2+0x1p-28))
}

func BenchmarkOperations(b *testing.B) {
	benchmark(b, "copy", func(acc, in []float64) { copy(acc, in) })
	benchmark(b, "Sum/float64", Sum[float64])
	benchmark(b, "Sum/int32", Sum[int32])
	benchmark(b, "Max/float64", Max[float64])
	benchmark(b, "Max/int32", Max[int32])
	benchmark(b, "Prod/int64", Prod[int64])
	benchmark(b, "Prod/complex128", Prod[complex128])
	benchmark(b, "MinLoc/float64", MinLoc[float64, location[float64]])
	benchmark(b, "All", All)
}

func benchmark[E any](b *testing.B, name string, op func(acc, in []E)) {
	run := func(size string, n int) {
		acc, in := make([]E, n), make([]E, n)
		b.Run(name+"/"+size, func(b *testing.B) {
			b.SetBytes(int64(n) * int64(unsafe.Sizeof(acc[0])))
			for b.Loop() {
				op(acc, in)
			}
		})
	}
	run("one", 1)
	n := 8 << 10 / int(unsafe.Sizeof(*new(E)))
	run("8KiB", n)
	withoutKernels(func() { run("8KiB-in-Go", n) })
}

// A kernel for floats changes loops at the first NaN, and must neither skip nor repeat an element.
func TestOneNaNAnywhereLeavesTheOtherSums(t *testing.T) {
	const n = 70
	for at := range n {
		acc, in, want := make([]float64, n), make([]float64, n), make([]uint64, n)
		for i := range in {
			acc[i], in[i], want[i] = 1, float64(i), math.Float64bits(float64(i+1))
		}
		in[at], want[at] = math.Float64frombits(0xfff8<<48|5), 0x7ff8<<48
		Sum(acc, in)
		require.Equal(t, want, reinterpret[uint64](acc), "NaN at %d", at)
	}
}
