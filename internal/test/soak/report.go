package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"slices"
	"sync/atomic"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// These are the indexes of counts.
const (
	sent = iota
	received
	bytesReceived
	sendsWithdrawn
	receivesWithdrawn
	sendsRefused
	collectives
	collections
	stops
	counters
)

var counterNames = [counters]string{
	"messages sent", "messages received", "bytes received", "sends withdrawn", "receives withdrawn",
	"buffered sends refused", "collective calls", "forced collections", "ranks stopped",
}

type counts [counters]atomic.Int64

// A gauge is a resource that must not grow by more than its slack. Memory may
// also grow by a quarter, since pools keep the most that they ever needed.
type gauge struct {
	name  string
	slack int
}

var gauges = [...]gauge{{"goroutines", 0}, {"descriptors", 0}, {"KiB of live heap", 4 << 10}, {"KiB resident", 16 << 10}}

// A sample has a value for each gauge.
type sample [len(gauges)]int

func takeSample() (sample, error) {
	runtime.GC() // twice, for what a sync.Pool or a cleanup holds
	debug.FreeOSMemory()
	var heap runtime.MemStats
	runtime.ReadMemStats(&heap)
	files, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		return sample{}, err
	}
	statm, err := os.ReadFile("/proc/self/statm")
	if err != nil {
		return sample{}, err
	}
	var mapped, resident int
	_, err = fmt.Sscan(string(statm), &mapped, &resident)
	return sample{runtime.NumGoroutine(), len(files), int(heap.HeapAlloc >> 10), resident * os.Getpagesize() >> 10}, err
}

// trend returns a gauge's highest value in the run's first third, and its lowest in the last fifth.
func trend(samples []sample, gauge int) (early, late int) {
	var values []int
	for _, s := range samples {
		values = append(values, s[gauge])
	}
	return slices.Max(values[:len(values)/3]), slices.Min(values[len(values)*4/5:])
}

func checkNoGrowth(samples []sample) (err error) {
	for i, g := range gauges {
		early, late := trend(samples, i)
		limit := early
		if g.slack > 0 {
			limit += early/4 + g.slack
		}
		if late > limit {
			err = errors.Join(err, fmt.Errorf("%s grew from %d to %d", g.name, early, late))
		}
	}
	return err
}

// report has rank 0 print the job's counts, and each gauge of the rank that has most.
func (s *soak) report(ctx context.Context, length time.Duration, samples []sample) error {
	totals, levels := make([]int64, counters), make([]int, 2*len(gauges))
	for i := range totals {
		totals[i] = s.counts[i].Load()
	}
	for i := range gauges {
		levels[2*i], levels[2*i+1] = trend(samples, i)
	}
	if err := mpi.Allreduce(ctx, s.world, totals, totals, mpi.Sum); err != nil {
		return err
	}
	if err := mpi.Allreduce(ctx, s.world, levels, levels, mpi.Max); err != nil || s.world.Rank() != 0 {
		return err
	}
	fmt.Printf("%v on %d ranks over %s\n", length, s.world.Size(), s.world.Job().Transport())
	for i, name := range counterNames {
		fmt.Printf("%16d %s\n", totals[i], name)
	}
	for i, g := range gauges {
		fmt.Printf("%16d %s late, %d early\n", levels[2*i+1], g.name, levels[2*i])
	}
	if totals[sent] == 0 || totals[sent] != totals[received] {
		return fmt.Errorf("%d messages were sent and %d received", totals[sent], totals[received])
	}
	return nil
}
