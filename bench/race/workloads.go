package main

import (
	"sync"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/mpi"
)

const (
	sent, blank byte = 0x5a, 0xff // what send and receive buffers start as

	window       = 64 // messages in flight in stream
	threadTrips  = 50 // ping-pongs of each goroutine in a round of threads
	threadRounds = 3  // in longer runs the C libraries collapse
	matrixWidth  = 16
)

// latency is half a blocking round trip of n bytes.
func latency(r *racer, n int) float64 {
	out, in := buffer(n, sent), buffer(n, blank)
	us := r.perRound(func() { r.pingPong(mpi.Slice(out), mpi.Slice(in), 0) })
	expect(r, in, 1, sent)
	return us / 2
}

// fresh is latency with each rank copying what it got into its send buffer. A
// buffer that never changes stays in the receiver's cache, which flatters
// protocols that read it from there.
func fresh(r *racer, n int) float64 {
	out, in := buffer(n, sent), buffer(n, blank)
	us := r.perRound(func() {
		if r.rank == 0 {
			r.send(mpi.Slice(out), 0)
		}
		r.recv(mpi.Slice(in), 0)
		copy(out, in)
		if r.rank == 1 {
			r.send(mpi.Slice(out), 0)
		}
	})
	expect(r, in, 1, sent)
	return us / 2
}

// stream is the time per message of a window of n-byte messages, each into a
// buffer of its own.
func stream(r *racer, n int) float64 {
	round, data := streamRound(r, n)
	us := r.perRound(round)
	expect(r, data, 1+n/64, sent)
	return us / window
}

func streamRound(r *racer, n int) (round func(), data []byte) {
	requests, reply := make([]mpi.Request, window), buffer(1, sent)
	if r.rank == 0 {
		out := buffer(n, sent)
		return func() {
			for i := range requests {
				requests[i] = r.world.Isend(mpi.Slice(out), r.peer, 0)
			}
			r.must(mpi.WaitAll(r.ctx, requests...))
			r.recv(mpi.Slice(reply), 1)
		}, out
	}
	in := buffer(window*n, blank)
	return func() {
		for i := range requests {
			requests[i] = r.world.Irecv(mpi.Slice(in[i*n:(i+1)*n]), r.peer, 0)
		}
		r.must(mpi.WaitAll(r.ctx, requests...))
		r.send(mpi.Slice(reply), 1)
	}, in
}

// deep is the time per message when n receives wait, each for its own tag.
func deep(r *racer, n int) float64 {
	signal := mpi.Slice(buffer(1, sent))
	if r.rank == 0 {
		out, tags := buffer(8, sent), scattered(n)
		return r.perRound(func() {
			r.recv(signal, n)
			for _, tag := range tags {
				r.send(mpi.Slice(out), tag)
			}
			r.recv(signal, n)
		}) / float64(n)
	}
	in, requests := buffer(8*n, blank), make([]mpi.Request, n)
	us := r.perRound(func() {
		for tag := range requests {
			requests[tag] = r.world.Irecv(mpi.Slice(in[8*tag:8*tag+8]), r.peer, tag)
		}
		r.send(signal, n)
		r.must(mpi.WaitAll(r.ctx, requests...))
		r.send(signal, n)
	})
	expect(r, in, 1, sent)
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

// threads is the time per message when n goroutines play ping-pong at once.
func threads(r *racer, n int) float64 {
	const line = 64 // keeps the goroutines' buffers in separate cache lines
	out, in := buffer(n*line, sent), buffer(n*line, blank)
	round := func() {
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
	latency(r, 8) // the warm-up that the other workloads get from their shorter batches
	round()
	took := r.batch(threadRounds, round)
	expect(r, in, line, sent)
	return micros(took) / float64(threadRounds*n*threadTrips*2)
}

// column is half a round trip of one column of a matrix with n rows.
func column(r *racer, n int) float64 {
	matrix := buffer(n*matrixWidth, float64(1+r.rank))
	layout := datatype.Vector(n, 1, matrixWidth, datatype.Of[float64]())
	us := r.perRound(func() {
		view := mpi.View(matrix, layout, 1)
		r.pingPong(view, view, 0)
	})
	expect(r, matrix, matrixWidth, 1)
	expect(r, matrix[1:], matrixWidth, float64(1+r.rank))
	return us / 2
}

// allreduce is the time to sum n float64 over all ranks.
func allreduce(r *racer, n int) float64 {
	mine, sum := buffer(n, 1.0), buffer(n, -1.0)
	us := r.perRound(func() { r.must(mpi.Allreduce(r.ctx, r.world, sum, mine, mpi.Sum)) })
	expect(r, sum, 1, float64(r.world.Size()))
	return us
}

// ring is the time per hop of n bytes that blocking calls pass round all ranks.
func ring(r *racer, n int) float64 {
	ranks := r.world.Size()
	right, left := (r.rank+1)%ranks, (r.rank+ranks-1)%ranks
	out, in := buffer(n, sent), buffer(n, blank)
	us := r.perRound(func() {
		if r.rank == 0 {
			r.must(r.world.Send(r.ctx, mpi.Slice(out), right, 0))
		}
		_, err := r.world.Recv(r.ctx, mpi.Slice(in), left, 0)
		r.must(err)
		if r.rank != 0 {
			r.must(r.world.Send(r.ctx, mpi.Slice(out), right, 0))
		}
	})
	expect(r, in, 1, sent)
	return us / float64(ranks)
}
