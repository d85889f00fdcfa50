//go:build cgo

package verbs

import (
	"runtime"
	"syscall"
	"testing"
	"weak"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ibv"
)

var memory = make([]byte, 400) // not on a stack, which moves

func TestAKeptRegionServesOnlyWhatLiesWithinIt(t *testing.T) {
	base := ibv.Address(memory)
	r := registry{kept: []span{{base + 100, base + 200, ibv.Region{LKey: 1}}, {base + 200, base + 300, ibv.Region{LKey: 2}}}}
	for part, want := range map[[2]int]uint32{
		{100, 200}: 1, {199, 200}: 1, {200, 201}: 2, {250, 300}: 2,
		{0, 100}: 0, {99, 101}: 0, {199, 201}: 0, {250, 301}: 0, {300, 301}: 0,
	} {
		region, ok := r.covering(memory[part[0]:part[1]])
		require.Equal(t, want != 0, ok, part)
		require.Equal(t, want, region.LKey, part)
	}
}

// fakeRegion is deregistered with the given result.
type fakeRegion struct{ err error }

func (r fakeRegion) Close() error { return r.err }

func TestMemoryIsFreedOnlyOnceItIsDeregistered(t *testing.T) {
	endLease := func(result error) weak.Pointer[byte] {
		b, l := make([]byte, 4096), &lease{owned: fakeRegion{result}}
		l.pin.Pin(&b[0])
		l.end()
		return weak.Make(&b[0])
	}
	deregistered, stillRegistered := endLease(nil), endLease(syscall.EIO)
	runtime.GC()
	runtime.GC()
	require.Nil(t, deregistered.Value())
	require.NotNil(t, stillRegistered.Value())
}
