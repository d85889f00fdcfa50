package datatype_test

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/datatype"
)

// Memory stands for time here, since a join that copies its parts allocates for them.
func TestBuildingAJoinPartByPartIsAboutLinear(t *testing.T) {
	for name, grow := range map[string]func(b, part datatype.Buffer) datatype.Buffer{
		"on the right": func(b, part datatype.Buffer) datatype.Buffer { return datatype.Join(b, part) },
		"on the left":  func(b, part datatype.Buffer) datatype.Buffer { return datatype.Join(part, b) },
		"on each side": func(b, part datatype.Buffer) datatype.Buffer { return datatype.Join(part, b, part) },
		"used and extended twice": func(b, part datatype.Buffer) datatype.Buffer {
			datatype.Join(b, part, part).PackAt(make([]byte, 1), b.Size()/2)
			return datatype.Join(b, part)
		},
	} {
		allocated := func(parts int) uint64 {
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			b, one := datatype.Join(), byte(1)
			for range parts {
				b = grow(b, datatype.Value(&one))
			}
			runtime.ReadMemStats(&after)
			require.GreaterOrEqual(t, b.Size(), parts)
			require.Equal(t, slices.Repeat([]byte{1}, b.Size()), pack(t, b))
			return after.TotalAlloc - before.TotalAlloc
		}
		assert.Less(t, allocated(10_000), 20*allocated(1000), name)
	}
}

// Each goroutine joins the same buffers in its own random ways, and then joins the results.
func TestJoinsThatShareTheirPartsStayIndependent(t *testing.T) {
	type joined struct {
		buf     datatype.Buffer
		message []byte
	}
	data := numbered[byte](300)
	grow := func(random *rand.Rand, pool []joined) []joined {
		for range 300 {
			var parts []datatype.Buffer
			var message []byte
			for range 1 + random.IntN(4) {
				plain := data[random.IntN(len(data)-2):][:random.IntN(3)]
				next := joined{datatype.Slice(plain), plain}
				if old := pool[random.IntN(len(pool))]; random.IntN(3) > 0 && len(old.message) < 500 {
					next = old
				}
				parts, message = append(parts, next.buf), append(message, next.message...)
			}
			pool = append(pool, joined{datatype.Join(parts...), message})
		}
		return pool
	}
	shared := slices.Clip(grow(rand.New(rand.NewPCG(1, 0)), []joined{{}}))
	var running sync.WaitGroup
	for seed := range uint64(4) {
		running.Go(func() {
			random := rand.New(rand.NewPCG(2, seed))
			for _, j := range grow(random, shared) {
				got, cut := make([]byte, j.buf.ExternalSize()), random.IntN(len(j.message)+1)
				j.buf.PackAt(got[cut:], cut)
				j.buf.PackAt(got[:cut], 0)
				assert.Equal(t, string(j.message), string(got))
				clear(got)
				_, err := datatype.PackExternal(got, j.buf)
				assert.NoError(t, err)
				assert.Equal(t, string(j.message), string(got))
			}
		})
	}
	running.Wait()
}
