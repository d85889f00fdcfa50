package suite_test

import (
	"context"
	"flag"
	"fmt"
	"slices"
	"strconv"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/mpi"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
)

var seeds = flag.Int("seeds", 150, "how many random programs each model test runs")

// A randomProgram is a random program and the job that it runs on. The seed decides the rest.
type randomProgram struct {
	seed, steps int
	transport   string
	faults      *mtltest.Faults
}

func (p randomProgram) run(t *testing.T) *history {
	rng := seeded(p.seed)
	c := config{p.transport, []protocol{auto, auto, eager, fragmented, stream, read}[rng.IntN(6)]}
	c.credit = []int{0, 2000, 100000, c.credit}[rng.IntN(4)]
	ranks, victim := 2+rng.IntN(4), nobody
	if c.twoHosts() {
		ranks = max(ranks, twoHostRanks)
	}
	var opts []mpi.Option
	if p.faults != nil {
		opts = append(opts, mpi.WithLink(mtltest.Faulty(mtltest.Memory(), *p.faults)))
		if p.faults.DieAt > 0 {
			victim = int(p.faults.Victim)
		}
	}
	j := launchJob(t, c, ranks, func(q *rank.Launch) { q.ManualProgress = true }, opts...)
	defer j.closeIfFailed(t)

	d := &driver{TB: t, worlds: j.worlds, rand: rng, victim: victim, bySize: map[[3]int]*message{}}
	d.run(p.steps)
	require.NoError(t, d.check(), "%v, credit %d, %d ranks", c, c.credit, ranks)
	j.each(t, func(ctx context.Context, t *T, _ *mpi.Comm) {
		if err := t.close(); victim == nobody {
			t.ok(err)
		}
		t.ok(ctx.Err())
	})
	return &d.history
}

func eachSeed(t *testing.T, n int, f func(t *testing.T, seed int)) {
	for seed := 0; seed < n && !t.Failed(); seed++ {
		t.Run(strconv.Itoa(seed), func(t *testing.T) { f(t, seed) })
	}
}

func TestRandomProgramsMatchAsTheModelAllows(t *testing.T) {
	for _, c := range configs() {
		if !c.unforced() {
			continue
		}
		n := count(*seeds)
		if c.transport != "memory" {
			n = max(n/25, 2)
		}
		t.Run(c.transport, func(t *testing.T) {
			eachSeed(t, n, func(t *testing.T, seed int) { randomProgram{seed, 300, c.transport, nil}.run(t) })
		})
	}
}

func TestRandomProgramsSurviveAFaultyLink(t *testing.T) {
	eachSeed(t, count(*seeds), func(t *testing.T, seed int) {
		randomProgram{seed, 300, "memory", &mtltest.Faults{Seed: uint64(seed)}}.run(t)
	})
}

func programWithDeath(seed int) randomProgram {
	faults := &mtltest.Faults{Seed: uint64(seed), Victim: mtl.Peer(seed % 2), DieAt: 1 + seed%120}
	return randomProgram{seed, 200, "memory", faults}
}

func TestSurvivorsGoOnWheneverAPeerDies(t *testing.T) {
	failures := 0
	eachSeed(t, count(2**seeds), func(t *testing.T, seed int) {
		for _, m := range programWithDeath(seed).run(t).sends {
			if m.err != nil && !m.withdrawn() {
				failures++
			}
		}
	})
	require.Positive(t, failures, "no rank died")
}

func TestASeedReplaysExactly(t *testing.T) {
	transcript := func(h *history) (lines []string) {
		for _, m := range h.sends {
			lines = append(lines, fmt.Sprint(m.src, m.dst, m.size, m.start, m.end, m.err))
		}
		for _, q := range h.queries {
			lines = append(lines, fmt.Sprint(q.start, q.end, q.err, slices.Index(h.sends, q.got)))
		}
		return lines
	}
	eachSeed(t, count(20), func(t *testing.T, seed int) {
		p := programWithDeath(seed * 13)
		require.Equal(t, transcript(p.run(t)), transcript(p.run(t)))
	})
}
