package coll_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/weft-hpc/weft/internal/coll"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/pml"
)

// algorithms are limits under which calls of the same lengths take different algorithms.
var algorithms = []coll.Limits{
	{Short: 1 << 20, Segment: 1 << 20, Block: 1 << 16, Bruck: 1 << 16}, // Every call is short.
	tinyLimits,
	{Short: 64, Segment: 5 * affineSize, Direct: 9},         // No block is relayed.
	{Short: 1, Segment: 3 * affineSize, Block: 1, Bruck: 1}, // Every call is long, and has many pieces.
	{Short: 256, Segment: 1 << 10, Block: 1, Bruck: 1},      // Long calls have one piece.
}

// drawLayout puts ranks on some hosts, in runs or at random.
func drawLayout(random *rand.Rand, size, hosts int) layout {
	of := make([]int, size)
	for rank := range of {
		of[rank] = random.IntN(hosts)
	}
	if random.IntN(3) > 0 {
		slices.Sort(of)
	}
	return layout{fmt.Sprint("hosts ", of), func(rank int) int { return of[rank] }}
}

// floatSums are the reductions that promise one bracketing, held to its bits.
func floatSums(l layout) []collective {
	sum := func(t trial, n int) (dst, src, want []float64) {
		operands := each(t, func(rank int) []float64 { return orderSensitive(rank+100*t.salt, n) })
		want = bracketed(l, operands, mpi.Sum)
		if dst, src = make([]float64, n), operands[t.rank]; t.inPlace {
			dst = src
		}
		return dst, src, want
	}
	sameBits := func(got, want []float64, err error) error {
		if err == nil && !slices.Equal(bytesOf(got), bytesOf(want)) {
			return errWrong
		}
		return err
	}
	return []collective{
		{"Allreduce of floats", 0, func(t trial) error {
			dst, src, want := sum(t, t.n)
			if t.wait != nil {
				return sameBits(dst, want, t.wait(coll.Iallreduce(t.c, dst, src, mpi.Sum)))
			}
			return sameBits(dst, want, coll.Allreduce(t.ctx, t.c, dst, src, mpi.Sum))
		}},
		{"Reduce of floats", rooted, func(t trial) error {
			dst, src, want := sum(t, t.n)
			dst, want = onRoot(t, dst), onRoot(t, want)
			if t.wait != nil {
				return sameBits(dst, want, t.wait(coll.Ireduce(t.c, dst, src, mpi.Sum, t.root)))
			}
			return sameBits(dst, want, coll.Reduce(t.ctx, t.c, dst, src, mpi.Sum, t.root))
		}},
		{"ReduceScatterv of floats", varying, func(t trial) error {
			dst, src, want := sum(t, t.start(t.size))
			lo, hi := t.start(t.rank), t.start(t.rank+1)
			if dst, want = dst[lo:hi], want[lo:hi]; t.wait != nil {
				return sameBits(dst, want, t.wait(coll.IreduceScatterv(t.c, dst, src, t.counts(), mpi.Sum)))
			}
			return sameBits(dst, want, coll.ReduceScatterv(t.ctx, t.c, dst, src, t.counts(), mpi.Sum))
		}},
	}
}

// runDrawnProgram makes every call once, in an order and with arguments that the seed decides.
// Each rank chooses by itself whether a call is in place and whether it blocks, and goes on
// without waiting for those that do not.
func runDrawnProgram(ctx context.Context, world member, calls []collective, seed uint64) error {
	common, own := rand.New(rand.NewPCG(seed, 0)), rand.New(rand.NewPCG(seed, 1+uint64(world.rank)))
	failures := make([]error, len(calls))
	var pending sync.WaitGroup
	for i, index := range common.Perm(len(calls)) {
		c := calls[index]
		t := c.trial(ctx, world.Group, common.IntN(1<<common.IntN(8)), common.IntN(world.size), own.IntN(2) == 0)
		t.salt = i
		made := make(chan struct{})
		goOn := sync.OnceFunc(func() { close(made) })
		if own.IntN(3) > 0 {
			t.wait = func(r pml.Request) error {
				goOn()
				if i%2 == 0 { // A wait that nothing else can end may run the call itself.
					return second(r.Wait(context.WithoutCancel(ctx)))
				}
				return second(r.Wait(ctx))
			}
		}
		pending.Go(func() {
			defer goOn()
			if err := c.call(t); err != nil {
				failures[i] = fmt.Errorf("seed %d, %s, %v, nonblocking %t: %w", seed, c.name, t, t.wait != nil, err)
			}
		})
		<-made
	}
	pending.Wait()
	return errors.Join(failures...)
}

// The same program runs by each algorithm and on each path, and the model has one answer for it.
func TestEveryFormAlgorithmAndPathMatchesTheModel(t *testing.T) {
	random := rand.New(rand.NewPCG(16, 0))
	for _, size := range orIfShort([]int{1, 2, 3, 4, 5, 6, 7, 8, 9}, []int{1, 2, 3, 6}) {
		for hosts := 1; hosts <= min(3, size); hosts++ {
			l, seed := drawLayout(random, size, hosts), random.Uint64()
			calls := slices.Concat(collectives, floatSums(l))
			for _, limits := range algorithms {
				job{size: size, layout: l, limits: limits}.runOnEachPath(t, func(ctx context.Context, world member) error {
					return runDrawnProgram(ctx, world, calls, seed)
				})
			}
		}
	}
}
