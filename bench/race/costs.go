package main

import (
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// busy is a whole round trip of n bytes to a rank where another goroutine
// computes. The pause before each lets the receiver stop spinning, so the
// figure includes getting the processor back.
func busy(r *racer, n int) float64 {
	const trips, pause = 40, time.Millisecond
	if r.rank == 1 {
		var stop atomic.Bool
		var computing sync.WaitGroup
		computing.Go(func() { spinUntil(stop.Load) })
		defer computing.Wait()
		defer stop.Store(true)
	}
	source, _, destination := prepare[byte](r, n, n)
	out, in := mpi.Slice(source), mpi.Slice(destination)
	r.pingPong(out, in, 0)
	var total time.Duration
	for range trips {
		if r.rank == 0 {
			end := time.Now().Add(pause)
			spinUntil(func() bool { return time.Now().After(end) })
		}
		start := time.Now()
		r.pingPong(out, in, 0)
		total += time.Since(start)
	}
	return micros(total) / trips
}

func spinUntil(done func() bool) {
	for {
		if done() {
			return
		}
	}
}

// idle is the percentage of a core that rank 0 uses in a Recv that lasts n
// milliseconds.
func idle(r *racer, n int) float64 {
	signal := mpi.Slice(make([]byte, 1))
	r.barrier()
	start, used := time.Now(), r.cpuTime()
	if r.rank == 0 {
		r.recv(signal, 0)
	} else {
		time.Sleep(time.Duration(n) * time.Millisecond)
		r.send(signal, 0)
	}
	return 100 * float64(r.cpuTime()-used) / float64(time.Since(start))
}

func (r *racer) cpuTime() time.Duration {
	var usage syscall.Rusage
	r.must(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// allocs is the heap allocations of both ranks per message of n bytes, half of
// the messages blocking and half not. It has no twin.
func allocs(r *racer, n int) float64 {
	const iterations, messages = 500, 2*window + 1
	nonblocking, _ := stream(r, n, r.rank == 0, r.rank == 1)
	out, in := make([]byte, n), make([]byte, n)
	iterate := func() {
		for range window / 2 {
			r.pingPong(mpi.Slice(out), mpi.Slice(in), 0)
		}
		nonblocking()
	}
	r.batch(iterations, iterate)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	r.batch(iterations, iterate)
	runtime.ReadMemStats(&after)
	total, err := mpi.AllreduceValue(r.ctx, r.world, float64(after.Mallocs-before.Mallocs), mpi.Sum)
	r.must(err)
	return total / (iterations * messages)
}
