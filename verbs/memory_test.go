//go:build cgo

package verbs

import (
	"testing"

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
