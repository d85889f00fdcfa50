package osu

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// A player is one goroutine's part in a benchmark. A rank's players take the
// iterations in turn.
type player struct {
	// step is the work that is timed.
	step func(ctx context.Context, iteration int) error
	// align, if any, waits for the other side to be ready for a step.
	align           func(ctx context.Context, iteration int) error
	sends, receives []payload
	tally
}

// A tally is what a player has seen since the warm-up.
type tally struct {
	busy    time.Duration
	samples []float64 // seconds per step, if tails are wanted
	wrong   int64     // buffers that failed validation, in the warm-up too
}

// A score is one rank's result for one size.
type score struct {
	seconds float64 // per iteration
	tails   [len(percentiles)]float64
	wrong   int64
}

var percentiles = [...]int{50, 90, 99}

// A row is the job's result for one size, in the benchmark's unit.
type row struct {
	size, iterations int
	mean, min, max   float64
	messageRate      float64
	tails            [len(percentiles)]float64
	wrong            int64
}

func (b *Benchmark) measure(ctx context.Context, world *mpi.Comm, size int) (row, error) {
	runtime.GC() // so that the previous size's buffers make room for these
	players := b.players(setup{world, &b.plan, size})
	runtime.GC() // so that no collection is under way while timing
	c := b.countsFor(size)
	for _, phase := range [][2]int{{0, c.warmup}, {c.warmup, c.warmup + c.timed}} {
		if err := world.Barrier(ctx); err != nil {
			return row{}, err
		}
		if err := b.playAll(ctx, players, phase[0], phase[1]); err != nil {
			return row{}, err
		}
	}
	scores := make([]score, world.Size())
	if err := mpi.Allgather(ctx, world, scores, []score{b.score(players, size, world.Size())}); err != nil {
		return row{}, err
	}
	return b.combine(scores, size), nil
}

// playAll runs the iterations from first up to end. The first error stops all players.
func (b *Benchmark) playAll(ctx context.Context, players []*player, first, end int) error {
	if len(players) == 1 {
		return b.play(ctx, players[0], first, end, 1)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var all sync.WaitGroup
	for i, p := range players {
		all.Go(func() {
			if err := b.play(ctx, p, first+i, end, len(players)); err != nil {
				stop(err)
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

func (b *Benchmark) play(ctx context.Context, p *player, first, end, stride int) error {
	p.tally = tally{wrong: p.wrong}
	if b.tails {
		p.samples = make([]float64, 0, (end-first)/stride+1)
	}
	// Reading the clock costs a good part of a small message's latency, so
	// steps are timed one by one only where something lies between them.
	if b.validate || b.tails || b.family == collectives {
		for i := first; i < end; i += stride {
			if err := b.playOne(ctx, p, i); err != nil {
				return err
			}
		}
		return nil
	}
	start := time.Now()
	for i := first; i < end; i += stride {
		if err := p.step(ctx, i); err != nil {
			return err
		}
	}
	p.busy = time.Since(start)
	return nil
}

func (b *Benchmark) playOne(ctx context.Context, p *player, iteration int) error {
	if b.validate {
		p.prepare(iteration)
	}
	if p.align != nil && (b.validate || b.family == collectives) {
		if err := p.align(ctx, iteration); err != nil {
			return err
		}
	}
	start := time.Now()
	if err := p.step(ctx, iteration); err != nil {
		return err
	}
	took := time.Since(start)
	p.busy += took
	if b.tails {
		p.samples = append(p.samples, took.Seconds())
	}
	if b.validate {
		// A peer may still need this core to finish its own step.
		if err := p.align(ctx, iteration); err != nil {
			return err
		}
		p.check(iteration)
	}
	return nil
}

func (p *player) prepare(iteration int) {
	for _, out := range p.sends {
		out.write(iteration)
	}
	for _, in := range p.receives {
		in.spoil(iteration)
	}
}

func (p *player) check(iteration int) {
	for _, in := range p.receives {
		if !in.intact(iteration) {
			p.wrong++
		}
	}
}

// messagesPerSecond is the job's rate, were every window to take so long.
func (b *Benchmark) messagesPerSecond(seconds float64, ranks int) float64 {
	return float64(b.legs*b.window*(ranks/2)) / seconds
}

// figure converts the time of an iteration to MB/s or microseconds.
func (b *Benchmark) figure(seconds float64, size, ranks int) float64 {
	if b.family == bandwidths {
		return b.messagesPerSecond(seconds, ranks) * float64(size) / 1e6
	}
	return seconds * 1e6 / float64(b.legs)
}

func (b *Benchmark) score(players []*player, size, ranks int) score {
	var s score
	var figures []float64
	for _, p := range players {
		s.seconds += p.busy.Seconds() / float64(b.countsFor(size).timed)
		s.wrong += p.wrong
		for _, seconds := range p.samples {
			figures = append(figures, b.figure(seconds, size, ranks))
		}
	}
	if len(figures) > 0 {
		slices.Sort(figures)
		for i, percent := range percentiles {
			s.tails[i] = figures[(len(figures)*percent-1)/100]
		}
	}
	return s
}

// combine averages over the ranks that see whole iterations: all of a
// collective's, and the first of each pair.
func (b *Benchmark) combine(scores []score, size int) row {
	r, ranks := row{size: size, iterations: b.countsFor(size).timed}, len(scores)
	for _, s := range scores {
		r.wrong += s.wrong
	}
	if b.family != collectives {
		scores = scores[:ranks/2]
	}
	var seconds float64
	var figures []float64
	for _, s := range scores {
		seconds += s.seconds / float64(len(scores))
		figures = append(figures, b.figure(s.seconds, size, ranks))
		for i, tail := range s.tails {
			r.tails[i] += tail / float64(len(scores))
		}
	}
	r.mean, r.min, r.max = b.figure(seconds, size, ranks), slices.Min(figures), slices.Max(figures)
	r.messageRate = b.messagesPerSecond(seconds, ranks)
	return r
}
