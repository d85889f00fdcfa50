package datatype_test

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/errs"

	"github.com/weft-hpc/weft/internal/typemap"
)

// TestMain seeds the property tests. The command line can still override these.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "1000", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// guard is the number of bytes on either side of a slice that must not change.
const guard = 40

// fixture is a view of the smallest slice that holds it.
type fixture struct {
	buf       datatype.Buffer
	memory    []byte // the slice and its guards
	origin    int    // in the slice
	addresses []int  // where each byte of the message is in memory
	items     model
}

func newFixture(m model, count int) fixture {
	var f fixture
	f.items.place(m, count, 0)
	lo, hi := f.items.reach()
	f.origin = -min(lo, 0)
	f.memory = numbered[byte](guard + f.origin + max(hi, 0) + guard)
	f.buf = datatype.ViewAt(f.slice(), f.origin, m.typ, count)
	for _, at := range f.items.addresses() {
		f.addresses = append(f.addresses, guard+f.origin+at)
	}
	return f
}

func drawFixture(t *rapid.T) fixture {
	m := models.Draw(t, "type")
	count := rapid.IntRange(0, max(2, min(600, 6000/(m.size()+len(m.lowMarks)+1)))).Draw(t, "count")
	f := newFixture(m, count)
	require.NoError(t, f.buf.Err())
	return f
}

func (f fixture) slice() []byte { return f.memory[guard : len(f.memory)-guard] }

func (f fixture) message() []byte {
	message := make([]byte, len(f.addresses))
	for i, at := range f.addresses {
		message[i] = f.memory[at]
	}
	return message
}

// inverted returns a message that changes every selected byte, and the memory that
// it should leave. A byte that is selected twice gets the same value both times.
func (f fixture) inverted() (message, memory []byte) {
	message, memory = f.message(), slices.Clone(f.memory)
	for i, at := range f.addresses {
		message[i] = ^message[i]
		memory[at] = message[i]
	}
	return message, memory
}

// drawPieces cuts 0..size at random places, and shuffles the pieces.
func drawPieces(t *rapid.T, size int) (pieces [][2]int) {
	cuts := append(rapid.SliceOfN(rapid.IntRange(0, size), 0, 6).Draw(t, "cuts"), 0, size)
	slices.Sort(cuts)
	for i, end := range cuts[1:] {
		pieces = append(pieces, [2]int{cuts[i], end})
	}
	return rapid.Permutation(pieces).Draw(t, "pieces")
}

func requirePacks(t require.TestingT, buf datatype.Buffer, message []byte, from, to int) {
	got := numbered[byte](guard + to - from + guard)
	want := slices.Clone(got)
	copy(want[guard:], message[from:to])
	require.Equal(t, to-from, buf.PackAt(got[guard:guard+to-from], from))
	require.Equal(t, want, got, "bytes %d to %d", from, to)
}

// requireTransfers packs and unpacks f in the given pieces, which cover it.
func (f fixture) requireTransfers(t require.TestingT, pieces ...[2]int) {
	message := f.message()
	require.Equal(t, len(message), f.buf.Size())
	for _, p := range pieces {
		requirePacks(t, f.buf, message, p[0], p[1])
	}
	message, want := f.inverted()
	for _, p := range pieces {
		before := slices.Clone(f.memory)
		for i := p[0]; i < p[1]; i++ {
			before[f.addresses[i]] = message[i]
		}
		require.Equal(t, p[1]-p[0], f.buf.UnpackAt(message[p[0]:p[1]], p[0]))
		require.True(t, bytes.Equal(before, f.memory), "unpacking bytes %d to %d", p[0], p[1])
	}
	require.Equal(t, want, f.memory)
}

func TestBoundsFollowTheTypeMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m := models.Draw(t, "type")
		require.NoError(t, m.typ.Err())
		wantLB, wantExtent := m.bounds()
		lb, extent := m.typ.Extent()
		require.Equal(t, []int{m.size(), wantLB, wantExtent}, []int{m.typ.Size(), lb, extent}, m.typ)
	})
}

func TestAnyCutsTransferWhatTheTypeMapSays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawFixture(t)
		f.requireTransfers(t, drawPieces(t, f.buf.Size())...)
	})
}

func TestRunsFollowTheTypeMap(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, count := models.Draw(t, "type"), rapid.IntRange(0, 3).Draw(t, "count")
		var items model
		items.place(m, count, 0)
		var got []int
		runs := typemap.Of(m.typ)
		for len(got) < count*m.typ.Size() {
			at, size := runs.RunAt(count, len(got))
			require.Positive(t, size)
			for i := range size {
				got = append(got, at+i)
			}
		}
		require.Equal(t, items.addresses(), got, m.typ)
		if lo, hi, ok := runs.Span(count); len(got) > 0 {
			require.True(t, ok)
			require.Equal(t, []int{slices.Min(got), slices.Max(got) + 1}, []int{lo, hi})
		}
	})
}

func TestBytesAnswersExactlyWhenContiguous(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixture(models.Draw(t, "type"), rapid.IntRange(0, 3).Draw(t, "count"))
		contiguous := true
		for i, at := range f.addresses {
			contiguous = contiguous && at == f.addresses[0]+i
		}
		mem, ok := f.buf.Bytes()
		require.Equal(t, contiguous, ok)
		if ok && len(f.addresses) > 0 {
			require.Same(t, &f.memory[f.addresses[0]], &mem[0])
			require.Equal(t, len(f.addresses), cap(mem))
		}
	})
}

func TestAViewOneByteOutsideIsRefused(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		m, count := models.Draw(t, "type"), rapid.IntRange(1, 3).Draw(t, "count")
		f := newFixture(m, count)
		require.NoError(t, f.buf.Err())
		s := f.slice()
		lo, hi := f.items.reach()
		if lo < 0 {
			require.ErrorIs(t, datatype.ViewAt(s[1:], f.origin-1, m.typ, count).Err(), errs.ErrInvalid)
		}
		if hi > 0 {
			require.ErrorIs(t, datatype.ViewAt(s[:len(s)-1], f.origin, m.typ, count).Err(), errs.ErrInvalid)
		}
	})
}

func TestExternalFormIsEachNumberBigEndian(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := drawFixture(t)
		external := func(message []byte) []byte {
			rest := message
			for _, e := range f.items.elements {
				for range e.size / e.align { // the two halves of a complex number
					slices.Reverse(rest[:e.align]) // weft's machines are little-endian
					rest = rest[e.align:]
				}
			}
			return message
		}
		got := make([]byte, f.buf.ExternalSize())
		_, err := datatype.PackExternal(got, f.buf)
		require.NoError(t, err)
		require.Equal(t, external(f.message()), got)

		message, want := f.inverted()
		_, err = datatype.UnpackExternal(f.buf, external(message))
		require.NoError(t, err)
		require.Equal(t, want, f.memory)
	})
}

func TestJoinIsItsPartsInOrder(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var (
			fixtures          []fixture
			parts             []datatype.Buffer
			message, inverted []byte
			wants             [][]byte
		)
		for range rapid.IntRange(0, 4).Draw(t, "parts") {
			f := newFixture(generator{t}.model(1), rapid.IntRange(0, 3).Draw(t, "count"))
			incoming, want := f.inverted()
			fixtures, parts, wants = append(fixtures, f), append(parts, f.buf), append(wants, want)
			message, inverted = append(message, f.message()...), append(inverted, incoming...)
		}
		split := rapid.IntRange(0, len(parts)).Draw(t, "split")
		joined := datatype.Join(datatype.Join(parts[:split]...), datatype.Buffer{}, datatype.Join(parts[split:]...))
		require.Equal(t, len(message), joined.Size())
		pieces := drawPieces(t, len(message))
		for _, p := range pieces {
			requirePacks(t, joined, message, p[0], p[1])
		}
		for _, p := range pieces {
			joined.UnpackAt(inverted[p[0]:p[1]], p[0])
		}
		for i, f := range fixtures {
			require.Equal(t, wants[i], f.memory)
		}
	})
}

// runs is the model of runs of bytes with gaps of 3 between them.
func runs(sizes ...int) model {
	var (
		m      model
		displs []int
		at     int
	)
	for _, size := range sizes {
		m.elements, displs = append(m.elements, element{at, size, 1}), append(displs, at)
		at += size + 3
	}
	m.typ = datatype.Resized(datatype.HIndexed(sizes, displs, datatype.Of[byte]()), 0, at)
	m.mark(0, at)
	return m
}

func TestEveryKernelCopiesExactlyItsRuns(t *testing.T) {
	check := func(count int, sizes ...int) {
		f := newFixture(runs(sizes...), count)
		f.requireTransfers(named{t, fmt.Sprint(count, " of ", sizes)}, [2]int{0, f.buf.Size()})
	}
	for size := 1; size <= 70; size++ {
		for count := 1; count <= 10; count++ {
			check(count, size)
		}
	}
	for a := 1; a <= 34; a++ {
		for b := 1; b <= 34; b++ {
			check(3, a, b)
		}
	}
	check(1000, 24, 8, 1, 4, 16, 40) // several tiles
	check(3, 9000, 5)                // an item larger than a tile
}

func TestAListOfNumbersMayBeCutAnywhere(t *testing.T) {
	m := runs(8, 8, 8, 4, 4, 4, 8, 16, 4, 8)
	for cut := range m.size() {
		newFixture(m, 1).requireTransfers(t, [2]int{0, cut}, [2]int{cut, m.size()})
	}
}

// named adds the case's name to a failure, more cheaply than a subtest.
type named struct {
	*testing.T
	name string
}

func (n named) Errorf(format string, args ...any) { n.T.Errorf(n.name+format, args...) }

func TestOneBufferServesManyGoroutines(t *testing.T) {
	f := newFixture(runs(24, 8, 1), 800)
	const size = 331
	message, want := f.inverted()
	var group sync.WaitGroup
	for off := 0; off < len(message); off += size {
		group.Go(func() {
			piece := message[off:min(off+size, len(message))]
			f.buf.UnpackAt(piece, off)
			got := make([]byte, len(piece))
			f.buf.PackAt(got, off)
			assert.Equal(t, piece, got)
		})
	}
	group.Wait()
	require.Equal(t, want, f.memory)
}
