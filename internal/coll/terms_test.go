package coll

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCallsThatDifferSimplyHaveDifferentTags(t *testing.T) {
	lengths := []int{0, 1, 2, 3, 1000, 1e6, 1e9}
	for shift := 2; shift < 31; shift++ {
		lengths = append(lengths, 1<<shift)
	}
	tag := func(values [3]int) int {
		var call terms
		for _, v := range values {
			call.agreeOn(v)
		}
		return call.tag()
	}
	usual := [3]int{100, 2, 8} // the number and kind, the root and the length
	for i := range usual {
		seen := map[int]int{}
		for v := range 100_000 + len(lengths) {
			values := usual
			if values[i] = v; v >= 100_000 {
				values[i] = lengths[v-100_000]
			}
			if before, ok := seen[tag(values)]; ok {
				require.Equal(t, before, values[i], "value %d", i)
			}
			seen[tag(values)] = values[i]
		}
	}
	for number := range 500 {
		for root := range 64 {
			for _, length := range lengths {
				if values := [3]int{number, root, length}; values != usual && tag(values) == tag(usual) {
					t.Errorf("%v has the tag of %v", values, usual)
				}
			}
		}
	}
}

func TestSignaturesFollowTheKindsAndSizesOfNumbers(t *testing.T) {
	type celsius float64
	type point struct{ X, Y float32 }
	// The types in a row agree with each other, and with none in another row.
	rows := [][]any{
		{float64(0), celsius(0), [1]float64{}, struct{ V celsius }{}, struct {
			Nothing [0]int
			V       float64
		}{}},
		{[2]float64{}, struct{ X, Y float64 }{}, complex128(0)},
		{[2]float32{}, point{}, complex64(0)},
		{[6]float32{}, [3]point{}, [2][3]float32{}, struct {
			A float32
			B [5]float32
		}{}},
		{int64(0)}, {uint64(0)}, {int32(0)}, {uint32(0)}, {float32(0)}, {[2]int32{}}, {[8]int8{}}, {[8]byte{}}, {[8]bool{}},
		{[1 << 16]float32{}}, {[1 << 16]int32{}}, {struct{}{}, [0]int{}},
		{struct {
			V float64
			I int64
		}{}},
		{struct {
			I int64
			V float64
		}{}},
		{struct {
			A int8
			B int32
		}{}, struct {
			A int8
			_ [3]byte
			B int32
		}{}},
		{struct {
			_ [3]byte
			A int8
			B int32
		}{}},
	}
	seen := map[uint16]reflect.Type{}
	for _, row := range rows {
		first := reflect.TypeOf(row[0])
		assert.Nil(t, seen[signatureOf(first)], first)
		seen[signatureOf(first)] = first
		for _, v := range row {
			assert.Equal(t, signatureOf(first), signatureOf(reflect.TypeOf(v)), "%T and %v", v, first)
		}
	}
	for word, sized := range map[reflect.Type][2]any{
		reflect.TypeFor[int]():     {int32(0), int64(0)},
		reflect.TypeFor[uintptr](): {uint32(0), uint64(0)},
	} {
		assert.Equal(t, signatureOf(reflect.TypeOf(sized[word.Size()/8])), signatureOf(word))
	}
}
