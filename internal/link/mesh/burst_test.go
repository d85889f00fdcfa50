package mesh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// run passes n like bursts, and returns how many had their first packet held.
func (b *burstPredictor) run(n int, length time.Duration, followed bool) (held int) {
	for range n {
		if b.holds() {
			held++
		}
		b.begin(time.Second)
		b.followed = followed
		b.end(time.Second + length)
	}
	return held
}

func TestOnlyShortBurstsOfSeveralPacketsAreHeld(t *testing.T) {
	var b burstPredictor
	require.Zero(t, b.run(1000, time.Nanosecond, false))
	require.Zero(t, b.run(1000, time.Millisecond, true))
	require.Greater(t, b.run(1000, frameCost/4, true), 980)
}

func TestAPacketThatIsHeldInErrorIsMadeUpFor(t *testing.T) {
	var b burstPredictor
	b.run(100000, 0, true)
	require.Equal(t, 1, b.run(10, 1000*frameCost, false))
	require.Zero(t, b.run(980, 0, true))
	require.Positive(t, b.run(40, 0, true))
}

func TestAHeldBurstIsOneFrame(t *testing.T) {
	j := newJob(t, 2)
	a, b := j.ranks[0], j.ranks[1]
	a.PredictBursts()
	j.start().connectPair(1)
	c := a.conns[1]
	c.burst.balance, a.framesSent, b.packets = maxBalance, 0, nil
	for _, packet := range []string{"one", "two"} {
		copy(c.Reserve(len(packet)), packet)
		c.Commit(true)
	}
	a.Flush()
	b.Poll()
	require.Equal(t, []string{"one", "two"}, b.packets)
	require.Equal(t, 1, a.framesSent)
}
