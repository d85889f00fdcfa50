// Sort is a sample sort. The ranks sort their own keys, agree on splitters drawn
// from a sample of them all, and send each key to the rank that owns its range.
//
//	weft run -n 4 ./examples/sort -n 10000000
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

func main() {
	n := flag.Uint64("n", 1_000_000, "keys in all")
	rounds := flag.Int("rounds", 1, "how many times to sort them")
	timed := flag.Bool("time", false, "print rank 0's total and communication seconds")
	flag.Parse()
	mpi.Main(func(ctx context.Context, world *mpi.Comm) (err error) {
		if *rounds < 1 {
			return errors.New("-rounds must be at least 1")
		}
		rank, size := uint64(world.Rank()), uint64(world.Size())
		keys := generate(*n*rank/size, *n*(rank+1)/size)
		if err := world.Barrier(ctx); err != nil {
			return err
		}
		var sorted []uint64
		s, start := sorter{world: world}, now()
		for range *rounds {
			if sorted, err = s.sort(ctx, keys); err != nil {
				return err
			}
		}
		total := now() - start
		sum, err := checksum(ctx, world, sorted)
		if err != nil || rank != 0 {
			return err
		}
		fmt.Printf("sort: %d keys: checksum %016x\n", *n, sum)
		if *timed {
			fmt.Printf("time: total %.6f s, communication %.6f s\n", total.Seconds(), s.communication.Seconds())
		}
		return nil
	})
}

// generate returns keys lo to hi-1 of a random sequence that every run shares.
func generate(lo, hi uint64) []uint64 {
	keys := make([]uint64, hi-lo)
	for i := range keys {
		keys[i] = rand.NewPCG(1, lo+uint64(i)).Uint64()
	}
	return keys
}

// A sorter keeps its memory from one sort to the next.
type sorter struct {
	world                   *mpi.Comm
	mine, spare, cuts, pool []uint64
	parts                   [][]uint64
	communication           time.Duration
}

// sort returns this rank's share of all the keys: in order, and none above those of the
// next rank. The share is valid until the next call.
func (s *sorter) sort(ctx context.Context, keys []uint64) ([]uint64, error) {
	s.mine, s.spare = append(s.mine[:0], keys...), resize(s.spare, len(keys))
	radixSort(s.mine, s.spare)
	samples := s.quantiles(s.mine)

	start := now()
	allSamples, err := mpi.Allgatherv(ctx, s.world, samples)
	if s.communication += now() - start; err != nil {
		return nil, err
	}
	s.pool = merge(s.pool, allSamples)
	s.divide(s.quantiles(s.pool))

	start = now()
	received, err := mpi.Alltoallv(ctx, s.world, s.parts)
	if s.communication += now() - start; err != nil {
		return nil, err
	}
	s.mine = merge(s.mine, received)
	return s.mine, nil
}

// quantiles returns the keys that cut sorted into a part for each rank, if it has any keys.
func (s *sorter) quantiles(sorted []uint64) []uint64 {
	s.cuts = s.cuts[:0]
	for i, n := 1, s.world.Size(); i < n && len(sorted) > 0; i++ {
		s.cuts = append(s.cuts, sorted[i*len(sorted)/n])
	}
	return s.cuts
}

// divide cuts this rank's keys into a part for each rank. With no splitters, no rank has a key.
func (s *sorter) divide(splitters []uint64) {
	s.parts = resize(s.parts, s.world.Size())
	clear(s.parts)
	rest := s.mine
	for rank, splitter := range splitters {
		end, _ := slices.BinarySearch(rest, splitter)
		s.parts[rank], rest = rest[:end], rest[end:]
	}
	s.parts[len(s.parts)-1] = rest
}

// checksum weights each key by its position among all, so it depends on the order.
func checksum(ctx context.Context, world *mpi.Comm, sorted []uint64) (uint64, error) {
	before := []uint64{0}
	if err := mpi.Exscan(ctx, world, before, []uint64{uint64(len(sorted))}, mpi.Sum); err != nil {
		return 0, err
	}
	var sum uint64
	for i, key := range sorted {
		sum += key * (before[0] + uint64(i) + 1)
	}
	return mpi.AllreduceValue(ctx, world, sum, mpi.Sum)
}

var epoch = time.Now()

// now reads one clock, where [time.Now] reads two.
func now() time.Duration { return time.Since(epoch) }
