package osu

import (
	"context"
	"errors"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// A worker is one goroutine's part in a benchmark. A rank's workers take the
// iterations in turn.
type worker struct {
	// step is the work that is timed.
	step func(ctx context.Context, iteration int) error
	// synchronize waits for the other side to be ready for a step. It may be nil.
	synchronize     func(ctx context.Context, iteration int) error
	sends, receives []payload
	// computeFor is how long a step computes while a nonblocking collective is under way.
	computeFor time.Duration
	timings
}

// timings holds what a worker has measured since the warm-up.
type timings struct {
	busy    time.Duration
	phases  phases
	samples []float64 // seconds per step, if tails are wanted
	wrong   int64     // buffers that failed validation, in the warm-up too
}

// A rankResult is one rank's result for one size.
type rankResult struct {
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
	overlap          *overlapRow // only for a nonblocking collective
}

func (b *Benchmark) measure(ctx context.Context, world *mpi.Comm, size int) (r row, err error) {
	runtime.GC() // The previous size's buffers must make room for these.
	s := setup{world: world, plan: &b.plan, size: size}
	if b.isOneSided() {
		if err := s.openWindow(ctx); err != nil {
			return row{}, err
		}
		defer func() { err = errors.Join(err, s.memory.Close(ctx)) }()
	}
	workers := b.workers(s)
	runtime.GC() // No collection may be under way during the timing.
	r, err = b.measureWorkers(ctx, world, workers, size)
	if err != nil || b.family != overlapped {
		return r, err
	}
	return b.measureOverlap(ctx, world, workers[0], r)
}

func (b *Benchmark) measureWorkers(ctx context.Context, world *mpi.Comm, workers []*worker, size int) (row, error) {
	c := b.countsFor(size)
	for _, phase := range [][2]int{{0, c.warmup}, {c.warmup, c.warmup + c.timed}} {
		if err := world.Barrier(ctx); err != nil {
			return row{}, err
		}
		if err := b.runWorkers(ctx, workers, phase[0], phase[1]); err != nil {
			return row{}, err
		}
	}
	results := make([]rankResult, world.Size())
	if err := mpi.Allgather(ctx, world, results, []rankResult{b.rankResult(workers, size, world.Size())}); err != nil {
		return row{}, err
	}
	return b.combine(results, size), nil
}

// runWorkers runs the iterations from first up to end. The first error stops all workers.
func (b *Benchmark) runWorkers(ctx context.Context, workers []*worker, first, end int) error {
	if len(workers) == 1 {
		return b.runWorker(ctx, workers[0], first, end, 1)
	}
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	var all sync.WaitGroup
	for i, p := range workers {
		all.Go(func() {
			if err := b.runWorker(ctx, p, first+i, end, len(workers)); err != nil {
				stop(err)
			}
		})
	}
	all.Wait()
	return context.Cause(ctx)
}

func (b *Benchmark) runWorker(ctx context.Context, p *worker, first, end, stride int) error {
	p.timings = timings{wrong: p.wrong}
	if b.tails {
		p.samples = make([]float64, 0, (end-first)/stride+1)
	}
	// Reading the clock costs a good part of a small message's latency, so
	// steps are timed one by one only if there is untimed work between them.
	if b.validate || b.tails || b.isCollective() {
		for i := first; i < end; i += stride {
			if err := b.runIteration(ctx, p, i); err != nil {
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

func (b *Benchmark) runIteration(ctx context.Context, p *worker, iteration int) error {
	if b.validate {
		p.prepare(iteration)
	}
	if p.synchronize != nil && (b.validate || b.isCollective()) {
		if err := p.synchronize(ctx, iteration); err != nil {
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
		if err := p.synchronize(ctx, iteration); err != nil {
			return err
		}
		p.check(iteration)
	}
	return nil
}

// prepare writes the sends last, since the target of an atomic has one buffer for both.
func (p *worker) prepare(iteration int) {
	for _, in := range p.receives {
		in.invalidate(iteration)
	}
	for _, out := range p.sends {
		out.write(iteration)
	}
}

func (p *worker) check(iteration int) {
	for _, in := range p.receives {
		if !in.isCorrect(iteration) {
			p.wrong++
		}
	}
}

// messagesPerSecond is the job's message rate if each window takes that many seconds.
func (b *Benchmark) messagesPerSecond(seconds float64, ranks int) float64 {
	return float64(b.transfers*b.window*(ranks/2)) / seconds
}

// figure converts the time of an iteration to MB/s or microseconds.
func (b *Benchmark) figure(seconds float64, size, ranks int) float64 {
	if b.family == bandwidths {
		return b.messagesPerSecond(seconds, ranks) * float64(size) / 1e6
	}
	return seconds * 1e6 / float64(b.transfers)
}

func (b *Benchmark) rankResult(workers []*worker, size, ranks int) rankResult {
	var s rankResult
	var figures []float64
	for _, p := range workers {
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

// combine averages over the ranks that time whole iterations. Those are all ranks in
// a collective, and otherwise the first of each pair.
func (b *Benchmark) combine(results []rankResult, size int) row {
	r, ranks := row{size: size, iterations: b.countsFor(size).timed}, len(results)
	for _, s := range results {
		r.wrong += s.wrong
	}
	if !b.isCollective() {
		results = results[:ranks/2]
	}
	var seconds float64
	var figures []float64
	for _, s := range results {
		seconds += s.seconds / float64(len(results))
		figures = append(figures, b.figure(s.seconds, size, ranks))
		for i, tail := range s.tails {
			r.tails[i] += tail / float64(len(results))
		}
	}
	r.mean, r.min, r.max = b.figure(seconds, size, ranks), slices.Min(figures), slices.Max(figures)
	r.messageRate = b.messagesPerSecond(seconds, ranks)
	return r
}
