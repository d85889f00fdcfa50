package check

import (
	"context"
	"math"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

const (
	// A step is repeated for measureTime, and at least minTries times.
	measureTime = 20 * time.Millisecond
	minTries    = 5
	// window is how many messages are in flight while bandwidth is measured.
	window = 4
)

// latency returns half of the shortest round trip, in microseconds.
func (e end) latency(ctx context.Context) (float64, error) {
	best, err := e.bestTime(ctx, func() error { return nil })
	return best.Seconds() * 1e6 / 2, err
}

// bandwidth returns the best rate, in MB/s, at which the leader sends b into the other's b.
func (e end) bandwidth(ctx context.Context, b []byte) (float64, error) {
	best, err := e.bestTime(ctx, func() error {
		var sends [window]mpi.Request
		for i := range sends {
			if e.leads {
				sends[i] = e.world.Isend(mpi.Slice(b), e.peer, tag)
			} else if err := e.recv(ctx, b); err != nil {
				return err
			}
		}
		if !e.leads {
			return nil
		}
		return mpi.WaitAll(ctx, sends[:]...)
	})
	return window * float64(len(b)) / 1e6 / best.Seconds(), err
}

// bestTime repeats step, each time with a round trip behind it, and returns the shortest time
// that the two took. That says most about the link, since other work on a host only adds to it.
func (e end) bestTime(ctx context.Context, step func() error) (time.Duration, error) {
	best, began := time.Duration(math.MaxInt64), time.Now()
	for tries, last := 1, []byte{0}; last[0] == 0; tries++ {
		if e.leads && tries >= minTries && time.Since(began) >= measureTime {
			last[0] = 1
		}
		start := time.Now()
		if err := step(); err != nil {
			return 0, err
		}
		if err := e.roundTrip(ctx, last); err != nil {
			return 0, err
		}
		best = min(best, max(time.Since(start), 1))
	}
	return best, nil
}

// roundTrip carries the leader's b to the other rank and back.
func (e end) roundTrip(ctx context.Context, b []byte) error {
	first, second := e.recv, e.send
	if e.leads {
		first, second = second, first
	}
	if err := first(ctx, b); err != nil {
		return err
	}
	return second(ctx, b)
}
