//go:build rdma

package verbs

import (
	"bytes"
	"fmt"
	"runtime"
	"runtime/debug"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ibv"
	"github.com/weft-hpc/weft/mtl"
)

// read has rank 0 read src from rank 1, and returns the keys of the two regions.
func (all ranks) read(t *testing.T, dst, src []byte) (local, remote uint32) {
	key, err := all.conn(1, 0).Expose(src)
	require.NoError(t, err)
	clear(all[0].done)
	require.NoError(t, all.conn(0, 1).Read(dst, key, 1))
	local = all.conn(0, 1).Port().(*queuePair).transfers[0].lease.region.LKey
	all.until(t, func() bool { return len(all[0].done) > 0 })
	all.conn(1, 0).Revoke(key)
	return local, uint32(key[keyRKey])
}

func TestTransfersOfOneSliceShareARegistration(t *testing.T) {
	all := openRanks(t, 2)
	for _, r := range all {
		r.link.registry.cache.MaxIdle = time.Hour
	}
	src, dst := make([]byte, 256<<10), make([]byte, 256<<10)
	regions := map[[2]uint32]bool{}
	for round := range byte(10) {
		copy(src, bytes.Repeat([]byte{round + 1}, len(src)))
		local, remote := all.read(t, dst, src)
		require.True(t, bytes.Equal(src, dst), "round %d", round)
		regions[[2]uint32{local, remote}] = true
		debug.FreeOSMemory()
	}
	require.Len(t, regions, 2, "one pair for the first transfer, and one for all others")
}

func TestACachedSliceIsFreedAndItsKeyEnds(t *testing.T) {
	all := openRanks(t, 2)
	src, dst := bytes.Repeat([]byte{1}, 4096), make([]byte, 4096)
	all.read(t, dst, src)
	_, rkey := all.read(t, dst, src)
	old, memory := mtl.Key{keyAddress: ibv.Address(src), keyLength: 4096, keyRKey: uint64(rkey)}, weak.Make(&src[0])
	all.until(t, func() bool {
		time.Sleep(10 * time.Millisecond)
		runtime.GC()
		return memory.Value() == nil
	})
	clear(all[0].done)
	require.NoError(t, all.conn(0, 1).Read(dst, old, 2))
	all.until(t, func() bool { return all[0].lost[1] != nil || len(all[0].done) > 0 })
	require.Empty(t, all[0].done)
}

// BenchmarkLease times a transfer's registration with and without the cache, beside a copy.
func BenchmarkLease(b *testing.B) {
	l, err := Open(mtl.Config{Size: 1, Neighbors: 1}, anywhere)
	require.NoError(b, err)
	defer l.Close()
	r := &l.(*link).registry
	for _, size := range []int{256 << 10, 1 << 20, 8 << 20} {
		src, dst := bytes.Repeat([]byte{1}, size), bytes.Repeat([]byte{2}, size)
		for name, begin := range map[string]func([]byte, ibv.Access) (*lease, error){"anew": r.leaseAnew, "cached": r.lease} {
			b.Run(fmt.Sprint(size, "/", name), func(b *testing.B) {
				for b.Loop() {
					lease, err := begin(src, ibv.RemoteRead)
					if err != nil {
						b.Fatal(err)
					}
					lease.end()
				}
			})
		}
		b.Run(fmt.Sprint(size, "/copy"), func(b *testing.B) {
			for b.Loop() {
				copy(dst, src)
			}
		})
	}
}
