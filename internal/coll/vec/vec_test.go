package vec

import (
	"math"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestVectorAndScalarCodeGiveTheSameBitsInEitherOrder(t *testing.T) {
	t.Run("float64", func(t *testing.T) {
		sameBits(t, math.Float64frombits, math.Float64bits, []uint64{
			0, 1, 0x3ff0 << 48, 0x7fefffffffffffff, 0x7ff0 << 48, 0x7ff0<<48 | 1, 0x7ff8 << 48, 0x7ff8<<48 | 77,
		}, 1<<63)
	})
	t.Run("float32", func(t *testing.T) {
		sameBits(t, math.Float32frombits, math.Float32bits, []uint32{
			0, 1, 0x3f800000, 0x7f7fffff, 0x7f800000, 0x7f800001, 0x7fc00000, 0x7fc00077,
		}, 1<<31)
	})
}

// sameBits tries every pair of the edge values, with either sign, and random
// bits, at every alignment and with every length of tail.
func sameBits[F float, U uint32 | uint64](t *testing.T, from func(U) F, bits func(F) U, edges []U, sign U) {
	for _, edge := range slices.Clone(edges) {
		edges = append(edges, edge|sign)
	}
	var left, right []F
	for _, a := range edges {
		for _, b := range edges {
			left, right = append(left, from(a)), append(right, from(b))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		left, right = append(left, from(U(random.Uint64()))), append(right, from(U(random.Uint64())))
	}
	for op, public := range map[operation]func(acc, in []F){sum: Sum[F], prod: Prod[F], minimum: Min[F], maximum: Max[F]} {
		for lo := range 17 {
			hi := len(left) - 2*lo
			got, want := slices.Clone(left), slices.Clone(left)
			public(got[lo:hi], right[lo:hi])
			scalar(op, want[lo:hi], right[lo:hi])
			swapped := slices.Concat(left[:lo], right[lo:hi], left[hi:])
			public(swapped[lo:hi], left[lo:hi])
			for i := range want {
				if bits(got[i]) != bits(want[i]) || bits(swapped[i]) != bits(want[i]) {
					t.Fatalf("operation %d of %#x and %#x gives %#x, and swapped %#x; want %#x",
						op, bits(left[i]), bits(right[i]), bits(got[i]), bits(swapped[i]), bits(want[i]))
				}
			}
		}
	}
}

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

func check[T number](t *testing.T, op func(acc, in []T), a, b, want T) {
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

func BenchmarkFloat64(b *testing.B) {
	acc, in := make([]float64, 1<<17), make([]float64, 1<<17)
	for _, c := range []struct {
		name string
		op   func(acc, in []float64)
	}{
		{"copy", func(acc, in []float64) { copy(acc, in) }},
		{"Sum", Sum[float64]}, {"Prod", Prod[float64]}, {"Min", Min[float64]}, {"Max", Max[float64]},
		{"scalar", func(acc, in []float64) { scalar(sum, acc, in) }},
	} {
		b.Run(c.name, func(b *testing.B) {
			clear(in)
			b.SetBytes(int64(8 * len(acc)))
			for b.Loop() {
				c.op(acc, in)
			}
		})
	}
}
