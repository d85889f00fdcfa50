package mux

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

type countingLink struct {
	mtl.Link
	polls, events int
}

func (c *countingLink) Poll() int     { c.polls++; return c.events }
func (c *countingLink) Arm() mtl.Rest { return mtl.Sleep }

func TestPollsSkipTheNetworkOnlyBrieflyAndWhileAllTrafficIsLocal(t *testing.T) {
	link, now := new(countingLink), time.Duration(0)
	network := &networkLink{Link: link}
	polls := func(n int, apart time.Duration, localEvents int) int {
		link.polls = 0
		for range n {
			now += apart
			network.poll(now, localEvents)
		}
		return link.polls
	}
	require.Equal(t, 10, polls(10, time.Microsecond, 0), "no link is busy")
	require.Equal(t, 10, polls(1000, time.Microsecond, 1), "the local link is busy")
	require.Equal(t, 10, polls(10, time.Millisecond, 1), "one local message comes each millisecond")

	require.Zero(t, polls(1, time.Microsecond, 1))
	require.Equal(t, mtl.Busy, network.arm(), "the link must be polled before it is armed")
	require.Equal(t, 1, polls(1, time.Microsecond, 0))
	require.Equal(t, mtl.Sleep, network.arm())
	link.events = 1
	require.Equal(t, 10, polls(10, time.Microsecond, 1), "it was armed, and then had traffic")
}
