package pml

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// play runs 2000 transfers at these prices, and returns their mean cost over the best.
func play(d *sizeClassCost, read, stream time.Duration) float64 {
	var total time.Duration
	for range 2000 {
		took, streamed := read, d.prefersStream()
		if streamed {
			took = stream
		}
		d.learn(streamed, 1<<20, took)
		total += took
	}
	return float64(total) / float64(2000*min(read, stream))
}

func TestTheFasterProtocolWinsAsCircumstancesChange(t *testing.T) {
	const us = time.Microsecond
	d := new(sizeClassCost)
	require.False(t, d.prefersStream(), "reading needs nothing of the sender, so it goes first")
	for _, prices := range [][2]time.Duration{{60 * us, 30 * us}, {60 * us, 400 * us}, {60 * us, 30 * us}, {15 * us, 30 * us}} {
		require.Less(t, play(d, prices[0], prices[1]), 1.15, "read %v, stream %v", prices[0], prices[1])
	}
}
