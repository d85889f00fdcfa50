package portals

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

type counted struct {
	mtl.Link
	polls, events int
}

func (c *counted) Poll() int     { c.polls++; return c.events }
func (c *counted) Arm() mtl.Rest { return mtl.Sleep }

func TestFarLinkSitsOutOnlyWhileAllTrafficIsNear(t *testing.T) {
	link := new(counted)
	far := &farLink{Link: link}
	polls := func(n, nearEvents int) int {
		link.polls = 0
		for range n {
			if !far.sitsOut(nearEvents) {
				far.poll()
			}
		}
		return link.polls
	}
	require.Equal(t, 10, polls(10, 0), "nothing is busy")
	require.LessOrEqual(t, polls(10*farSkips, 1), 10, "the near link is")
	time.Sleep(2 * farPause)
	require.Equal(t, 1, polls(farSkips, 1), "but a slow caller does not starve it")

	far.skips = farSkips
	require.Zero(t, polls(1, 1))
	require.Equal(t, mtl.Busy, far.arm(), "it must be polled before it is armed")
	require.Equal(t, 1, polls(1, 0))
	require.Equal(t, mtl.Sleep, far.arm())
	link.events = 1
	require.Equal(t, 10, polls(10, 1), "it was armed, and then had traffic")
}
