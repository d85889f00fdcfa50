package profile

import (
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// Clock returns Unix time as the profiles of this process count it. It never jumps.
func Clock() int64 { return cpu.Epoch().UnixNano() + int64(cpu.Now()) }

const (
	// extrapolation is how far a stopwatch goes by the processor's counter alone. It also bounds
	// the error where the counters of two cores disagree.
	extrapolation = 50 * time.Microsecond
	// calibration is how long it takes to learn the counter's rate.
	calibration  = 2 * time.Millisecond
	fractionBits = 32
)

// stopwatch is [cpu.Now] at a fraction of the cost, which would otherwise be most of what a profile
// adds to a call. Between two readings of that clock it uses the processor's counter.
type stopwatch struct {
	first, last reading
	reach       uint64 // in ticks, from last
	perTick     uint64 // nanoseconds, with fractionBits
}

type reading struct {
	ticks uint64
	time  time.Duration
}

func (s *stopwatch) now() time.Duration {
	if since := ticks() - s.last.ticks; since < s.reach {
		return s.last.time + time.Duration(since*s.perTick>>fractionBits)
	}
	return s.read()
}

func (s *stopwatch) read() time.Duration {
	if s.last = (reading{ticks(), cpu.Now()}); s.first == (reading{}) {
		s.first = s.last
	}
	if span := s.last.time - s.first.time; span >= calibration && s.last.ticks > s.first.ticks {
		perTick := float64(span) / float64(s.last.ticks-s.first.ticks)
		s.perTick, s.reach = uint64(perTick*(1<<fractionBits)), uint64(float64(extrapolation)/perTick)
	}
	return s.last.time
}
