package datatype_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"
	"testing"
	"unsafe"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"
)

func pack(t *testing.T, buf datatype.Buffer) []byte {
	t.Helper()
	packed := make([]byte, buf.Size())
	n, err := datatype.Pack(packed, buf)
	require.NoError(t, err)
	require.Len(t, packed, n)
	return packed
}

func TestEmptyBuffersAreValidAndContiguous(t *testing.T) {
	for name, buf := range map[string]datatype.Buffer{
		"zero":          {},
		"nil slice":     datatype.Slice([]int32(nil)),
		"empty slice":   datatype.Slice([]int32{}),
		"empty structs": datatype.Slice(make([]struct{}, 5)),
		"empty join":    datatype.Join(),
		"count 0":       datatype.View([]int32(nil), datatype.Vector(2, 1, 2, i32), 0),
		"empty type":    datatype.View([]int32(nil), datatype.Indexed([]int{0}, []int{0}, i32), math.MaxInt),
	} {
		require.NoError(t, buf.Err(), name)
		requireMovesNothing(t, buf)
		mem, ok := buf.Bytes()
		require.True(t, ok, name)
		require.Empty(t, mem, name)
	}
}

func requireMovesNothing(t *testing.T, buf datatype.Buffer) {
	t.Helper()
	scratch := make([]byte, 8)
	require.Equal(t, []int{0, 0, 0, 0}, []int{buf.Size(), buf.ExternalSize(), buf.PackAt(scratch, 0), buf.UnpackAt(scratch, 0)})
}

func TestABadBufferNamesItsFaultAndMovesNothing(t *testing.T) {
	s := make([]int32, 64)
	backwards := datatype.Vector(64, 1, -1, i32)
	vast := datatype.View(s, datatype.Vector(math.MaxInt, 1, 0, i8), 1)
	for want, buf := range map[string]datatype.Buffer{
		"string holds a pointer":  datatype.Slice([]string{"a"}),
		"[]int holds a pointer":   datatype.Slice([][]int(nil)),
		"*int holds a pointer":    datatype.Value(new(*int)),
		"*int8 holds a pointer":   datatype.View(make([]*int8, 4), i8, 1),
		"Value: nil pointer":      datatype.Value[int](nil),
		"count -1 is negative":    datatype.View(s, i32, -1),
		"origin -1 is outside":    datatype.ViewAt(s, -1, i32, 1),
		"origin 65 is outside":    datatype.ViewAt(s, 65, backwards, 1),
		"reaches bytes [-4, 252)": datatype.ViewAt(s, 62, backwards, 1),
		"reaches bytes [0, 260)":  datatype.View(s, i32, 65),
		"slice of length 3":       datatype.View(s[:3], i32, 4), // capacity does not count
		"extent 4 overflows":      datatype.View(s, i32, math.MaxInt/2+2),
		"extent 0 overflows":      datatype.View(s, datatype.Resized(i32, 0, 0), math.MaxInt/2+2),
		"count 5 of a type":       datatype.View(s, datatype.Resized(i8, 0, math.MaxInt/2+1), 5),
		"part 1 of Join":          datatype.Join(datatype.Slice(s), datatype.View(s, i32, -1)),
		"total size overflows":    datatype.Join(vast, vast),
	} {
		t.Run(want, func(t *testing.T) {
			require.ErrorIs(t, buf.Err(), errs.ErrInvalid)
			require.ErrorContains(t, buf.Err(), want)
			requireMovesNothing(t, buf)
			_, ok := buf.Bytes()
			require.False(t, ok)
			for _, err := range packAllWays(buf, make([]byte, 8)) {
				require.Equal(t, buf.Err(), err)
			}
		})
	}
}

func packAllWays(buf datatype.Buffer, packed []byte) (all [4]error) {
	_, all[0] = datatype.Pack(packed, buf)
	_, all[1] = datatype.Unpack(buf, packed)
	_, all[2] = datatype.PackExternal(packed, buf)
	_, all[3] = datatype.UnpackExternal(buf, packed)
	return all
}

func TestPackingWithoutRoomWritesNothing(t *testing.T) {
	s, packed := []int32{1, 2}, make([]byte, 7)
	for _, err := range packAllWays(datatype.Slice(s), packed) {
		require.ErrorIs(t, err, errs.ErrInvalid)
		require.ErrorContains(t, err, "has 7 bytes, and the buffer needs 8")
	}
	require.Equal(t, []int32{1, 2}, s)
	require.Equal(t, make([]byte, 7), packed)
}

func TestJoinStopsAtItsLimit(t *testing.T) {
	one := datatype.Value(new(byte))
	wide := datatype.Join(slices.Repeat([]datatype.Buffer{one}, 1<<11)...)
	require.NoError(t, wide.Err())
	parts := append(slices.Repeat([]datatype.Buffer{wide}, 1<<11), one)
	require.ErrorContains(t, datatype.Join(parts...).Err(), "4194305 parts, more than the limit of 4194304")
}

func TestJoinIsContiguousOnlyWithOnePart(t *testing.T) {
	s := []byte{1, 2, 3}
	mem, ok := datatype.Join(datatype.Buffer{}, datatype.Slice(s), datatype.Slice(s[:0])).Bytes()
	require.True(t, ok)
	require.Same(t, &s[0], &mem[0])
	// Neighbours in memory may be separate allocations, which no one slice may span.
	_, ok = datatype.Join(datatype.Slice(s[:1]), datatype.Slice(s[1:])).Bytes()
	require.False(t, ok)
}

func TestViewsSelectTheirElements(t *testing.T) {
	s := numbered[int32](64)
	reversed := slices.Clone(s)
	slices.Reverse(reversed)
	require.Equal(t, bytesOf(reversed), pack(t, datatype.ViewAt(s, 63, datatype.Vector(64, 1, -1, i32), 1)))

	sparse := datatype.Indexed([]int{0, 2, 0}, []int{-9, 1, 50}, i32)
	require.Equal(t, bytesOf(s[1:3]), pack(t, datatype.View(s[:3], sparse, 1)))

	mem := numbered[byte](16) // the last extent need not fit, only its data
	spaced := datatype.Contiguous(1, datatype.Resized(i32, 0, 6))
	require.Equal(t, slices.Concat(mem[0:4], mem[6:10], mem[12:16]), pack(t, datatype.View(mem, spaced, 3)))
}

func TestAShortMessageFillsTheFirstPlaces(t *testing.T) {
	s := make([]int32, 15)
	n := datatype.View(s, datatype.Vector(2, 2, 3, i32), 3).UnpackAt(bytesOf([]int32{1, 2, 3, 4, 5, 6, 7}), 0)
	require.Equal(t, 28, n)
	require.Equal(t, []int32{1, 2, 0, 3, 4, 5, 6, 0, 7, 0, 0, 0, 0, 0, 0}, s)
}

func TestPackingStaysWithinTheMessage(t *testing.T) {
	for name, view := range map[string]func(s []byte) datatype.Buffer{
		"slice":   func(s []byte) datatype.Buffer { return datatype.Slice(s[1:3]) },
		"strided": func(s []byte) datatype.Buffer { return datatype.View(s, datatype.Vector(2, 1, 2, i8), 1) },
		"joined":  func(s []byte) datatype.Buffer { return datatype.Join(datatype.Value(&s[0]), datatype.Value(&s[2])) },
	} {
		s, long := make([]byte, 8), []byte{7, 7, 7, 7}
		buf := view(s)
		for _, off := range []int{math.MinInt, -1, 2, 3, math.MaxInt} {
			require.Zero(t, buf.UnpackAt(long, off), name)
			require.Zero(t, buf.PackAt(long, off), name)
		}
		require.Equal(t, 1, buf.UnpackAt(long, 1), name)
		require.Equal(t, []byte{0, 0, 7, 0, 0, 0, 0, 0}, s, name)
		require.Equal(t, 2, buf.PackAt(long, 0), name)
		require.Equal(t, []byte{0, 7, 7, 7}, long, name)
	}
}

func TestFragmentsMayEndAnywhere(t *testing.T) {
	check := func(groups, fragment int) {
		src, dst := numbered[float64](groups*5*4), make([]float64, groups*3*7)
		want := slices.Clone(dst)
		for i := range groups * 15 {
			want[i/5*7+i%5] = src[i/3*4+i%3]
		}
		from := datatype.View(src, datatype.Vector(groups*5, 3, 4, f64), 1)
		to := datatype.View(dst, datatype.Vector(groups*3, 5, 7, f64), 1)
		packet := make([]byte, fragment)
		for off := 0; off < from.Size(); {
			off += to.UnpackAt(packet[:from.PackAt(packet, off)], off)
		}
		require.True(t, bytes.Equal(bytesOf(want), bytesOf(dst)), "fragments of %d bytes", fragment)
	}
	check(1<<20/120+1, 8252)
	for fragment := 1; fragment <= 64; fragment++ {
		check(2*fragment, fragment) // enough for a fragment to end at every place in a group
	}
}

func TestTheHotPathDoesNotAllocate(t *testing.T) {
	require.Equal(t, 3*unsafe.Sizeof(uintptr(0)), unsafe.Sizeof(datatype.Buffer{}))
	numbers, pairs, packed := make([]float64, 512), make([]struct{ A, B int32 }, 4), make([]byte, 200)
	typ := runs(24, 8, 1).typ
	joined := datatype.Join(datatype.Slice(numbers), datatype.Slice(pairs))
	require.Zero(t, testing.AllocsPerRun(100, func() {
		for _, buf := range []datatype.Buffer{
			datatype.Slice(numbers), datatype.Slice(pairs), datatype.Value(&pairs[0]), joined,
			datatype.View(numbers, typ, 20), datatype.ViewAt(numbers, 3, typ, 20), datatype.Join(datatype.Slice(pairs)),
		} {
			buf.UnpackAt(packed[:buf.PackAt(packed, 5)], 5)
		}
	}))
}

func TestExternalFormOfGoTypesIsThatOfEncodingBinary(t *testing.T) {
	type celsius float32
	type point struct{ X, Y celsius }
	type record struct {
		Flag   bool
		Wave   complex128
		Small  int16
		Points [2]point
		Mixed  [2]struct {
			A uint8
			B uint64
		}
		Half complex64
	}
	in := numbered[record](3)
	for i := range in {
		in[i].Flag = i == 1
	}
	extra := []uint16{1, 2}
	want, err := binary.Append(nil, binary.BigEndian, in)
	require.NoError(t, err)
	want = append(want, 0, 1, 0, 2)

	buf := datatype.Join(datatype.Slice(in), datatype.Slice(extra))
	got := make([]byte, buf.ExternalSize())
	_, err = datatype.PackExternal(got, buf)
	require.NoError(t, err)
	require.Equal(t, want, got)

	out := make([]record, 3)
	n, err := datatype.UnpackExternal(datatype.Slice(out), got)
	require.NoError(t, err)
	require.Equal(t, len(want)-4, n)
	require.Equal(t, in, out)
}

func TestExternalFormSkipsBlankFieldsAndKeepsBoolsValid(t *testing.T) {
	var v struct {
		On bool
		_  [3]byte
		_  [0]func()
		N  int16
	}
	n, err := datatype.UnpackExternal(datatype.Value(&v), []byte{0xfe, 1, 2, 9})
	require.NoError(t, err)
	require.Equal(t, 3, n)
	require.Equal(t, []byte{1, 0, 0, 0}, pack(t, datatype.Value(&v))[:4])
	require.Equal(t, int16(0x0102), v.N)
}
