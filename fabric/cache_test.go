//go:build cgo

package fabric

import (
	"bytes"
	"errors"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/mtl"
)

// eachCache runs a test on each provider with RMA, made to need registrations as a card does.
// read has rank a read src from rank b, and returns the key of the region there.
func eachCache(t *testing.T, test func(p pair, read func(dst, src []byte) uint64)) {
	eachProvider(t, func(t *testing.T, provider string) {
		if provider == "shm" {
			return
		}
		p := newPair(t, 0, linkOn(provider, func(info *ofi.Info) { info.Needs |= ofi.LocalRegions }))
		ab, ba := p.connect()
		test(p, func(dst, src []byte) uint64 {
			key, err := ba.(mtl.Remote).Expose(src)
			require.NoError(t, err)
			want := p.a.reads + 1
			require.NoError(t, ab.(mtl.Remote).Read(dst, key, 1))
			p.until(func() bool { return p.a.reads == want })
			ba.(mtl.Remote).Revoke(key)
			return key[keyRegion]
		})
	})
}

func TestTransfersOfOneSliceShareARegistration(t *testing.T) {
	eachCache(t, func(p pair, read func(dst, src []byte) uint64) {
		p.b.link().memory.cache.MaxIdle = time.Hour
		src, dst, regions := make([]byte, 64<<10), make([]byte, 64<<10), map[uint64]bool{}
		for round := range byte(10) {
			copy(src, bytes.Repeat([]byte{round + 1}, len(src)))
			regions[read(dst, src)] = true
			require.True(p, bytes.Equal(src, dst), "round %d", round)
			debug.FreeOSMemory()
		}
		require.Len(p, regions, 2, "one for the first transfer, and one for all others")
	})
}

func TestCachedSlicesAreFreed(t *testing.T) {
	eachCache(t, func(p pair, read func(dst, src []byte) uint64) {
		p.a.link().memory.cache.MaxIdle, p.b.link().memory.cache.MaxIdle = time.Millisecond, time.Millisecond
		src, dst := make([]byte, 4096), make([]byte, 4096)
		read(dst, src)
		read(dst, src)
		source, destination := weak.Make(&src[0]), weak.Make(&dst[0])
		p.until(func() bool { runtime.GC(); return source.Value() == nil && destination.Value() == nil })
	})
}

func TestACachedKeyEndsWithAPeerThatWasReading(t *testing.T) {
	eachCache(t, func(p pair, read func(dst, src []byte) uint64) {
		cache, toReader := p.b.link().memory.cache, p.b.link().Connect(0)
		cache.MaxIdle = time.Hour
		src := make([]byte, 4096)
		read(make([]byte, len(src)), src)
		key, err := toReader.(mtl.Remote).Expose(src)
		require.NoError(p, err)
		toReader.Drop(errors.New("on purpose"))
		p.until(func() bool { return p.b.lost != nil })
		require.NotEqual(p, key[keyRegion], cache.Acquire(src, true).Region.Key())
	})
}
