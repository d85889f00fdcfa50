package cpu

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestTheFasterStoresWinAndOneBadTrialChangesNothing(t *testing.T) {
	const fast, slow = time.Microsecond, 2 * time.Microsecond
	var s StoreChooser
	require.False(t, s.Bypasses(minBypassed))
	for _, bypassWins := range []bool{true, false, true} {
		cached, bypassed := fast, slow
		if bypassWins {
			cached, bypassed = slow, fast
		}
		for range 2 * maxLead {
			s.score(cached, bypassed)
		}
		s.score(bypassed, cached)
		require.Equal(t, bypassWins, s.Bypasses(minBypassed))
		require.False(t, s.Bypasses(minBypassed-1))
	}
}
