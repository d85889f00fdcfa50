package main

import (
	"context"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mpi/mpitest"
)

// A workload ends the job if it receives the wrong data, so this also checks that.
func TestEveryWorkloadGivesAFigure(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(workloads)) {
		t.Run(name, func(t *testing.T) {
			w, ranks := workloads[name], 3
			if w.pairOnly {
				ranks = 2
			}
			mpitest.Run(t, ranks, func(ctx context.Context, world *mpi.Comm) error {
				r := newRacer(ctx, world, 0)
				assert.GreaterOrEqual(t, r.run(spec{w, 19, false}), 0.0)
				if !slices.Contains(unchangedOnly, name) {
					assert.GreaterOrEqual(t, r.run(spec{w, 19, true}), 0.0)
				}
				return nil
			})
		})
	}
}

func TestOnlyAWrittenSourceChanges(t *testing.T) {
	mpitest.Run(t, 2, func(ctx context.Context, world *mpi.Comm) error {
		r := newRacer(ctx, world, 0)
		for _, r.written = range []bool{false, true} {
			out, words, _ := prepare[int32](r, 100, 1)
			seen := map[int32]bool{}
			r.batch(5, func() {
				r.rewrite(words)
				assert.Equal(t, slices.Repeat(out[:1], 25), out)
				seen[out[0]] = true
			})
			assert.Len(t, seen, map[bool]int{false: 1, true: 5}[r.written])
		}
		return nil
	})
}

func TestWrongDataIsFound(t *testing.T) {
	for _, c := range []struct{ length, wrong int }{{1, 0}, {1000, 0}, {1000, 517}, {1 << 20, 1<<20 - 1}} {
		got := make([]byte, c.length)
		assert.NoError(t, check(got, 0))
		got[c.wrong] = 1
		assert.ErrorContains(t, check(got, 0), "arrived as 1, not 0")
	}
}

func TestScatteredTagsAreAPermutation(t *testing.T) {
	tags := scattered(1000)
	assert.False(t, slices.IsSorted(tags))
	for i, tag := range slices.Sorted(slices.Values(tags)) {
		assert.Equal(t, i, tag)
	}
}

func TestBadWorkloadsAreNamed(t *testing.T) {
	for text, want := range map[string]string{
		"speed:8":        "choose from accumulate, allgather",
		"latency":        "write latency:N",
		"bw:0":           "write bw:N",
		"bw:99999999999": "write bw:N",
		"ring:8:written": "has no written source",
		"deep:8":         "needs 2 ranks",
	} {
		_, err := parse(text, 3)
		assert.ErrorContains(t, err, want)
	}
}
