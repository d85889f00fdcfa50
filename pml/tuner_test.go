package pml

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

const mebibyte = 1 << 20

// meanOverBest runs many transfers at some prices, and returns their mean cost over the best.
func meanOverBest(c *sizeClassCost, read, copying time.Duration) float64 {
	const transfers = 20000
	var total time.Duration
	for range transfers {
		if c.choose() == byStreaming {
			addSample(&c.copy, mebibyte, copying)
			total += copying
		} else {
			addSample(&c.read, mebibyte, read)
			total += read
		}
	}
	return float64(total) / float64(transfers*min(read, copying))
}

func TestTheFasterProtocolWinsAsCircumstancesChange(t *testing.T) {
	const us = time.Microsecond
	c := new(sizeClassCost)
	require.Equal(t, byReading, c.choose(), "reading needs nothing of the sender, so it goes first")
	for _, prices := range [][2]time.Duration{{120 * us, 30 * us}, {60 * us, 400 * us}, {120 * us, 30 * us}, {15 * us, 30 * us}} {
		require.Less(t, meanOverBest(c, prices[0], prices[1]), 1.25, "read %v, copy %v", prices[0], prices[1])
	}
}

func TestAReadIsNotChargedForItsWaitOrForStreamingMeanwhile(t *testing.T) {
	var tuner protocolTuner
	c := tuner.class(mebibyte)
	c.copy = 0.125
	tuner.startRead(time.Second, false)
	tuner.startRead(time.Second, true)
	tuner.endRead(time.Second+mebibyte/2, mebibyte)
	require.InDelta(t, 0.5, c.read, 0.01)
	tuner.streamed += 2 * mebibyte
	tuner.endRead(time.Second+mebibyte, mebibyte)
	require.InDelta(t, 0.25, c.read, 0.01)
}
