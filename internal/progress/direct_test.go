package progress

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestACallLooksAtOnePeerAloneOnlyIfNothingElseNeedsProgress(t *testing.T) {
	for name, c := range map[string]struct {
		set  func(*Driver)
		want int
	}{
		"with a core of its own": {func(*Driver) {}, directLooks},
		"on a shared core":       {func(d *Driver) { d.pacer.spinsPerYield = 1 }, 1},
		"with sends held back":   {func(d *Driver) { d.held = true }, 0},
		"with a backlog":         {func(d *Driver) { d.backlogged = true }, 0},
		"beside a poller":        {func(d *Driver) { d.polling = true }, 0},
	} {
		d, _ := newDriver(Config{})
		d.pacer.spinsPerYield = maxSpinsPerYield
		c.set(d)
		assert.Equal(t, c.want, d.DirectLooks(), name)
	}
}

func TestCallsThatLookAtOnePeerStillPollForTheOthers(t *testing.T) {
	d, _ := newDriver(Config{})
	polls := 0
	for range 3 * directCallsPerPoll {
		if d.DirectLooks() == 0 {
			polls++
		}
	}
	assert.Equal(t, 3, polls)
}
