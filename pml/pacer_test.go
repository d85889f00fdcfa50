package pml

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestGoschedWaitsForTheClock(t *testing.T) {
	later := time.Since(epoch) + time.Hour
	p := pacer{spins: spinsPerYield - 1, untilGosched: 1, goschedAt: later} // both counts end together
	require.True(t, p.pause(false))
	p.yield(false, false)
	require.Equal(t, later, p.goschedAt)
}
