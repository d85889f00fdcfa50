package osu

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// A nonblocking collective is timed twice, as in OSU. First each call is waited for at once,
// which gives the pure communication time. Then the rank computes for that long between the
// call and its Wait, which gives the overall time.

// phases is the time in each part of the steps of a nonblocking collective.
type phases struct{ start, compute, wait time.Duration }

// nonblocking returns the one worker of the collective that start starts.
func (s setup) nonblocking(sends, receives []payload, start func() mpi.Request) []*worker {
	workers := s.collective(sends, receives, nil)
	p := workers[0]
	p.step = func(ctx context.Context, _ int) (err error) {
		if p.computeFor == 0 { // The clock is read no more often than for a blocking call.
			_, err = start().Wait(ctx)
			return err
		}
		began := time.Now()
		pending := start()
		started := time.Since(began)
		computed := started
		for computed < started+p.computeFor {
			computed = time.Since(began)
		}
		_, err = pending.Wait(ctx)
		p.phases.start += started
		p.phases.compute += computed - started
		p.phases.wait += time.Since(began) - computed
		return err
	}
	return workers
}

func ibarrier(s setup) []*worker { return s.nonblocking(nil, nil, s.world.Ibarrier) }

func ibcast(s setup) []*worker {
	data, sends, receives := s.broadcast()
	return s.nonblocking(sends, receives, func() mpi.Request { return s.world.Ibcast(mpi.Slice(data), root) })
}

func iallreduce(s setup) []*worker {
	src, sends := s.contribution()
	dst, receives := s.total()
	return s.nonblocking(sends, receives, func() mpi.Request { return mpi.Iallreduce(s.world, dst, src, mpi.Sum) })
}

func ialltoall(s setup) []*worker {
	src, sends := s.toEach()
	dst, receives := s.fromEach()
	return s.nonblocking(sends, receives, func() mpi.Request { return mpi.Ialltoall(s.world, dst, src) })
}

// An overlapRow is the rest of a nonblocking collective's row, in microseconds per iteration.
type overlapRow struct {
	pure                 row // of the calls that were waited for at once
	start, compute, wait float64
}

// measureOverlap runs the iterations again, with computation.
func (b *Benchmark) measureOverlap(ctx context.Context, world *mpi.Comm, p *worker, pure row) (row, error) {
	p.computeFor = max(1, time.Duration(pure.mean*float64(time.Microsecond)))
	r, err := b.measureWorkers(ctx, world, []*worker{p}, pure.size)
	if err != nil {
		return r, err
	}
	sums := []time.Duration{p.phases.start, p.phases.compute, p.phases.wait}
	err = mpi.Allreduce(ctx, world, sums, sums, mpi.Sum)
	mean := func(sum time.Duration) float64 { return 1e6 * sum.Seconds() / float64(world.Size()*r.iterations) }
	r.overlap = &overlapRow{pure, mean(sums[0]), mean(sums[1]), mean(sums[2])}
	return r, err
}

// percent is the share of the pure communication time that the computation hid.
func (o *overlapRow) percent(overall float64) float64 {
	return max(0, 100*(1-(overall-o.compute)/o.pure.mean))
}

// overlapCells lays out the figures of a nonblocking collective in OSU's order.
func (b *Benchmark) overlapCells(r row) []cell {
	o := r.overlap
	if o == nil { // Only the headings are wanted.
		o = new(overlapRow)
	}
	cells := []cell{{"Overall(us)", "overall_us", r.mean}, {"Compute(us)", "compute_us", o.compute}}
	if b.full {
		cells = append(cells, cell{"Coll. Init(us)", "init_us", o.start}, cell{"MPI_Test(us)", "test_us", 0.0},
			cell{"MPI_Wait(us)", "wait_us", o.wait})
	}
	cells = append(cells, cell{"Pure Comm.(us)", "latency_us", o.pure.mean})
	if b.full {
		cells = append(cells, cell{"Min Comm.(us)", "min_us", o.pure.min}, cell{"Max Comm.(us)", "max_us", o.pure.max})
	}
	return append(cells, cell{"Overlap(%)", "overlap_percent", o.percent(r.mean)})
}
