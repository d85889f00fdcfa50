package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// collectives shares the first communicator with receives that have wildcards.
func (s *soak) collectives(ctx context.Context, _ *rand.Rand, end time.Time) error {
	c := s.comms[0]
	for round, ended := 0, 0; ended == 0; round++ {
		want := randomBytes()[round%maxSize:][:1<<(round%19)]
		got := make([]byte, len(want))
		if root := round % c.Size(); root == c.Rank() {
			copy(got, want)
		}
		if err := c.Bcast(ctx, mpi.Slice(got), round%c.Size()); err != nil {
			return err
		}
		sums := []int{c.Rank() + round, 0}
		if time.Now().After(end) {
			sums[1] = 1
		}
		if err := mpi.Allreduce(ctx, c, sums, sums, mpi.Sum); err != nil {
			return err
		}
		if n := c.Size(); !slices.Equal(got, want) || sums[0] != n*round+n*(n-1)/2 {
			return fmt.Errorf("round %d of the collectives gave wrong data", round)
		}
		ended = sums[1]
		s.counts[collectives].Add(2)
	}
	return nil
}

// pause sleeps for up to most, and reports whether the epoch goes on.
func pause(rng *rand.Rand, most time.Duration, end time.Time) bool {
	time.Sleep(min(time.Duration(rng.Int64N(int64(most))), time.Until(end)))
	return time.Now().Before(end)
}

func (s *soak) collectGarbage(_ context.Context, rng *rand.Rand, end time.Time) error {
	for pause(rng, 200*time.Millisecond, end) {
		runtime.GC()
		s.counts[collections].Add(1)
	}
	return nil
}

// stopRanks has a host's first rank stop one of the others now and then.
func (s *soak) stopRanks(_ context.Context, rng *rand.Rand, end time.Time) error {
	for len(s.pids) > 1 && time.Now().Before(end) {
		pid := s.pids[1+rng.IntN(len(s.pids)-1)]
		pause(rng, min(3*time.Second, time.Until(end)/2+1), end)
		if err := syscall.Kill(pid, syscall.SIGSTOP); err != nil {
			return err
		}
		pause(rng, 300*time.Millisecond, end)
		if err := syscall.Kill(pid, syscall.SIGCONT); err != nil {
			return err
		}
		s.counts[stops].Add(1)
		pause(rng, time.Second, end)
	}
	return nil
}
