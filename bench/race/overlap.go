package main

import (
	"errors"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// The workloads here put a pause between an Iallreduce of n bytes and its Wait. The pause
// is as long as the blocking Allreduce takes. The figure is what the collective still
// costs, as a percentage of that time: 0 is full overlap, and 100 is none.

// overlapSleep counts the time in Iallreduce and in Wait, with a sleep between them.
func overlapSleep(r *racer, n int) float64 {
	o := newOverlap(r, n)
	defer o.verify()
	var inCalls, iterations float64
	r.perIteration(func() {
		start := time.Now()
		var slept time.Duration
		o.around(func() { slept = sleep(r, o.blocking) })
		inCalls, iterations = inCalls+micros(time.Since(start)-slept), iterations+1
	})
	slowest, err := mpi.AllreduceValue(r.ctx, r.world, inCalls/iterations, mpi.Max)
	r.must(err)
	return 100 * slowest / micros(o.blocking)
}

// sleep returns how long it really took. It makes the same system call as the C twin:
// time.Sleep may round up to a millisecond, which would give weft a longer pause.
func sleep(r *racer, length time.Duration) time.Duration {
	start, left := time.Now(), syscall.NsecToTimespec(int64(length))
	for {
		if err := syscall.Nanosleep(&left, &left); !errors.Is(err, syscall.EINTR) {
			r.must(err)
			return time.Since(start)
		}
	}
}

// overlapCompute counts the time that the collective adds to a walk through memory. The
// walk has a fixed number of chunks, so time that the collective takes from it counts too.
func overlapCompute(r *racer, n int) float64 {
	o := newOverlap(r, n)
	defer o.verify()
	walker := walker{words: r.walked.words(walkBytes)}
	chunks := max(1, int(micros(o.blocking)/r.perIteration(func() { walker.walk(0) })))
	compute := func() {
		for range chunks {
			walker.walk(0)
		}
	}
	alone := r.perIteration(compute)
	together := r.perIteration(func() { o.around(compute) })
	return 100 * max(0, together-alone) / micros(o.blocking)
}

// overlap is a sum of float64s, and the time that it takes as a blocking call.
type overlap struct {
	*racer
	out, in  []float64
	blocking time.Duration
}

func newOverlap(r *racer, n int) overlap {
	us := allreduce[float64](mpi.Sum)(r, n)
	r.version++ // The blocking call's result must not pass for the nonblocking one's.
	out, _, in := prepare[float64](r, n, n)
	return overlap{r, out, in, time.Duration(us * float64(time.Microsecond))}
}

func (o overlap) around(pause func()) {
	pending := mpi.Iallreduce(o.world, o.in, o.out, mpi.Sum)
	pause()
	_, err := pending.Wait(o.ctx)
	o.must(err)
}

func (o overlap) verify() { expect(o.racer, o.in, reduced[float64](o.racer, mpi.Sum)) }
