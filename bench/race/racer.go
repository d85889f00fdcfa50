package main

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// A racer is one rank's side of the race. An error ends the job, as it does in
// the C twin under MPI's default error handler.
type racer struct {
	ctx               context.Context
	world             *mpi.Comm
	rank, ranks       int
	peer, left, right int
	batchTime         time.Duration // how long a timed batch should last
	root              int           // of the current iteration's collective
	addsSealing       bool
	buffers
}

func newRacer(ctx context.Context, world *mpi.Comm, batchTime time.Duration) *racer {
	rank, ranks := world.Rank(), world.Size()
	return &racer{
		ctx: ctx, world: world, rank: rank, ranks: ranks, batchTime: batchTime,
		peer: rank ^ 1, left: (rank + ranks - 1) % ranks, right: (rank + 1) % ranks,
	}
}

func (r *racer) must(err error) {
	if err != nil {
		r.world.Job().Abort(1, err)
	}
}

func (r *racer) send(buf mpi.Buffer, tag int) { r.must(r.world.Send(r.ctx, buf, r.peer, tag)) }

func (r *racer) recv(buf mpi.Buffer, tag int) {
	_, err := r.world.Recv(r.ctx, buf, r.peer, tag)
	r.must(err)
}

func (r *racer) barrier() { r.must(r.world.Barrier(r.ctx)) }

func (r *racer) pingPong(out, in mpi.Buffer, tag int) {
	if r.rank == 0 {
		r.send(out, tag)
		r.recv(in, tag)
	} else {
		r.recv(in, tag)
		r.send(out, tag)
	}
}

// batch runs iterations back to back, and returns the slowest rank's microseconds.
// Each iteration has the next root and, if sources are written, the next version.
func (r *racer) batch(iterations int, iterate func()) float64 {
	r.barrier()
	start := time.Now()
	for range iterations {
		if r.root++; r.root == r.ranks {
			r.root = 0
		}
		if r.written {
			r.version++
		}
		iterate()
	}
	slowest, err := mpi.AllreduceValue(r.ctx, r.world, micros(time.Since(start)), mpi.Max)
	r.must(err)
	return slowest
}

// perIteration returns the microseconds that an iteration takes. Batches grow to a
// quarter of the batch time, which is the warm-up, and then one of the full time is
// measured. If that one ends early, a stall misled the estimate, and it is repeated.
func (r *racer) perIteration(iterate func()) float64 {
	full, warmedUp := micros(r.batchTime), false
	for iterations := 1; ; {
		took := r.batch(iterations, iterate)
		if warmedUp && took >= full/2 {
			return took / float64(iterations)
		}
		aim := full
		if warmedUp = took >= full/10; !warmedUp {
			aim = full / 4
		}
		iterations = int(float64(iterations)*min(30, aim/took)) + 1
	}
}

// warm keeps every rank communicating for n milliseconds. The driver starts a turn
// with it, so that the cores and the runtime have woken before anything is timed.
func warm(r *racer, n int) float64 {
	for start := time.Now(); ; {
		elapsed, err := mpi.AllreduceValue(r.ctx, r.world, micros(time.Since(start)), mpi.Max)
		r.must(err)
		if elapsed >= 1000*float64(n) {
			return elapsed
		}
	}
}

func micros(d time.Duration) float64 { return float64(d) / float64(time.Microsecond) }
