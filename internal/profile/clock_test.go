package profile

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

func TestAStopwatchStaysNearTheClock(t *testing.T) {
	var s stopwatch
	for start := cpu.Now(); cpu.Now()-start < 5*calibration; {
		if before, now, after := cpu.Now(), s.now(), cpu.Now(); now < before-extrapolation || now > after+extrapolation {
			require.Failf(t, "the stopwatch is off", "it read %v between %v and %v", now, before, after)
		}
	}
}
