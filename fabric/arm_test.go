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
	p.connect()
	for i, r := range []*rank{p.a, p.b} {
		wakeups := 0
		for range 6 * maxSpuriousWakeups {
			r.Poll()
			r.woken.Store(false)
			rest := r.Arm()
			if time.Sleep(2 * time.Millisecond); rest == mtl.Busy || r.woken.Load() {
				wakeups++
			}
		}
		require.Less(t, wakeups, 4*maxSpuriousWakeups, "rank %d on %s", i, r.Name())
	}
}
