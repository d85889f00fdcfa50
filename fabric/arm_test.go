//go:build cgo

package fabric

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

func TestAnIdleRankIsNotWokenForEver(t *testing.T) {
	p := newPair(t, 0, linkOn("", nil))
	p.meet()
	for i, r := range []*rank{p.a, p.b} {
		disturbed := 0
		for range 6 * maxFalseAlarms {
			r.Poll()
			r.woken.Store(false)
			rest := r.Arm()
			if time.Sleep(2 * time.Millisecond); rest == mtl.Busy || r.woken.Load() {
				disturbed++
			}
		}
		require.Less(t, disturbed, 4*maxFalseAlarms, "rank %d on %s", i, r.Name())
	}
}
