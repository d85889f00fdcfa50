package main

import (
	"sync"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

// The workloads here serve single rows, and their sources never change.

const (
	threadTrips      = 50 // ping-pongs of each goroutine in an iteration of threads
	threadIterations = 3  // In longer runs the C libraries take hundreds of times longer.
	matrixWidth      = 16
)

// deep is the time per message when n receives wait, each for its own tag.
func deep(r *racer, n int) float64 {
	out, _, in := prepare[byte](r, 8, 8*n)
	signal := mpi.Slice(make([]byte, 1))
	if r.rank == 0 {
		tags := scattered(n)
		return r.perIteration(func() {
			r.recv(signal, n)
			for _, tag := range tags {
				r.send(mpi.Slice(out), tag)
			}
			r.recv(signal, n)
		}) / float64(n)
	}
	requests := make([]mpi.Request, n)
	us := r.perIteration(func() {
		for tag := range requests {
			requests[tag] = r.world.Irecv(mpi.Slice(in[8*tag:8*tag+8]), r.peer, tag)
		}
		r.send(signal, n)
		r.must(mpi.WaitAll(r.ctx, requests...))
		r.send(signal, n)
	})
	expect(r, in, byte(r.number(r.peer)))
	return us / float64(n)
}

// scattered shuffles 0..n-1 with a generator that the C twin can repeat.
func scattered(n int) []int {
	tags, state := make([]int, n), uint32(1)
	for i := range tags {
		state = state*1664525 + 1013904223
		j := int(state>>8) % (i + 1)
		tags[i] = tags[j]
		tags[j] = i
	}
	return tags
}

// threads is the time per message when n goroutines play ping-pong at once. Nothing
// warms it up but one iteration, in which the C twin's threads get their stacks.
func threads(r *racer, n int) float64 {
	const line = 64 // keeps the goroutines' buffers in separate cache lines
	out, _, in := prepare[byte](r, n*line, n*line)
	iterate := func() {
		var players sync.WaitGroup
		for tag := range n {
			players.Go(func() {
				for range threadTrips {
					r.pingPong(mpi.Slice(out[tag*line:][:8]), mpi.Slice(in[tag*line:][:8]), tag)
				}
			})
		}
		players.Wait()
	}
	iterate()
	us := r.batch(threadIterations, iterate)
	for tag := range n {
		expect(r, in[tag*line:][:8], byte(r.number(r.peer)))
	}
	return us / float64(threadIterations*n*threadTrips*2)
}

// column is half a round trip of one column of a matrix with n rows.
func column(r *racer, n int) float64 {
	matrix, _, _ := prepare[float64](r, n*matrixWidth*wordSize, 1)
	layout := datatype.Vector(n, 1, matrixWidth, datatype.Of[float64]())
	us := r.perIteration(func() {
		view := mpi.View(matrix, layout, 1)
		r.pingPong(view, view, 0)
	})
	for row := range n {
		expect(r, matrix[row*matrixWidth:][:1], float64(r.number(0)))
		expect(r, matrix[row*matrixWidth+1:][:1], float64(r.number(r.rank)))
	}
	return us / 2
}

// ring is the time per hop of n bytes that blocking calls pass round all ranks.
func ring(r *racer, n int) float64 {
	out, _, in := prepare[byte](r, n, n)
	us := r.perIteration(func() {
		if r.rank == 0 {
			r.must(r.world.Send(r.ctx, mpi.Slice(out), r.right, 0))
		}
		_, err := r.world.Recv(r.ctx, mpi.Slice(in), r.left, 0)
		r.must(err)
		if r.rank != 0 {
			r.must(r.world.Send(r.ctx, mpi.Slice(out), r.right, 0))
		}
	})
	expect(r, in, byte(r.number(r.left)))
	return us / float64(r.ranks)
}

// first is the time per operation of n operations with no warm-up, which are a job's
// first if no other workload precedes it. They are halos of 8 bytes and Allreduces of
// one number, alternately.
func first(r *racer, n int) float64 {
	exchange, verify := haloExchange(r, 8)
	defer verify()
	one, sum, pairs := []float64{1}, []float64{0}, (n+1)/2
	us := r.batch(pairs, func() {
		exchange()
		r.must(mpi.Allreduce(r.ctx, r.world, sum, one, mpi.Sum))
	})
	expect(r, sum, float64(r.ranks))
	return us / float64(2*pairs)
}
