package main

import (
	"time"

	"github.com/weft-hpc/weft/mpi"
)

const (
	window = 64 // messages in flight in bw and bibw

	stepHaloBytes = 1000
	walkBytes     = 4 << 20 // more than a core's own caches hold
)

// latency is half a blocking round trip of n bytes.
func latency(r *racer, n int) float64 {
	out, words, in := prepare[byte](r, n, n)
	us := r.perIteration(func() {
		if r.rank == 1 {
			r.recv(mpi.Slice(in), 0)
		}
		r.rewrite(words)
		r.send(mpi.Slice(out), 0)
		if r.rank == 0 {
			r.recv(mpi.Slice(in), 0)
		}
	})
	expect(r, in, byte(r.number(r.peer)))
	return us / 2
}

// bw is the time per message of a window of n-byte messages from rank 0 to rank 1.
func bw(r *racer, n int) float64 {
	iterate, verify := stream(r, n, r.rank == 0, r.rank == 1)
	defer verify()
	return r.perIteration(iterate) / window
}

// bibw is the time per message of a window in each direction at once.
func bibw(r *racer, n int) float64 {
	iterate, verify := stream(r, n, true, true)
	defer verify()
	return r.perIteration(iterate) / (2 * window)
}

// stream returns one window's work and the check of what it received. Each message
// has its own destination. An unchanged source serves all of them, as in OSU, but a
// written one cannot, because it must not change while it is being sent.
func stream(r *racer, n int, sends, receives bool) (iterate, verify func()) {
	inStride, outStride := 0, 0 // in words
	if receives {
		inStride = wordsFor(n)
	}
	if sends && r.written {
		outStride = wordsFor(n)
	}
	_, _, in := prepare[byte](r, n, (window-1)*inStride*wordSize+n)
	outBytes := (window-1)*outStride*wordSize + n
	words := r.source.words(outBytes)
	out := elements[byte](words, outBytes)
	requests, reply := make([]mpi.Request, 0, 2*window), make([]byte, 1)
	iterate = func() {
		pending := requests
		for i := 0; receives && i < window; i++ {
			pending = append(pending, r.world.Irecv(mpi.Slice(in[i*inStride*wordSize:][:n]), r.peer, 0))
		}
		for i := 0; sends && i < window; i++ {
			r.rewrite(words[i*outStride:][:outStride])
			pending = append(pending, r.world.Isend(mpi.Slice(out[i*outStride*wordSize:][:n]), r.peer, 0))
		}
		r.must(mpi.WaitAll(r.ctx, pending...))
		if !receives {
			r.recv(mpi.Slice(reply), 1)
		} else if !sends {
			r.send(mpi.Slice(reply), 1)
		}
	}
	return iterate, func() {
		for i := 0; receives && i < window; i++ {
			expect(r, in[i*inStride*wordSize:][:n], byte(r.number(r.peer)))
		}
	}
}

// halo is the time to exchange n bytes with both neighbors in a ring.
func halo(r *racer, n int) float64 {
	exchange, verify := haloExchange(r, n)
	defer verify()
	return r.perIteration(exchange)
}

func haloExchange(r *racer, n int) (exchange, verify func()) {
	second := wordsFor(n) * wordSize
	out, words, in := prepare[byte](r, second+n, second+n)
	requests := make([]mpi.Request, 4)
	exchange = func() {
		r.rewrite(words)
		requests[0] = r.world.Irecv(mpi.Slice(in[:n]), r.left, 0)
		requests[1] = r.world.Irecv(mpi.Slice(in[second:]), r.right, 1)
		requests[2] = r.world.Isend(mpi.Slice(out[:n]), r.right, 0)
		requests[3] = r.world.Isend(mpi.Slice(out[second:]), r.left, 1)
		r.must(mpi.WaitAll(r.ctx, requests...))
	}
	return exchange, func() {
		expect(r, in[:n], byte(r.number(r.left)))
		expect(r, in[second:], byte(r.number(r.right)))
	}
}

// step is the time that a program's step takes beyond its longest computation. Each
// rank walks memory for n microseconds, and one of them, in turn, for a fifth longer.
// Then come a halo and an Allreduce of one number.
func step(r *racer, n int) float64 {
	exchange, verify := haloExchange(r, stepHaloBytes)
	defer verify()
	walker := walker{words: r.walked.words(walkBytes)}
	steps := 2 * max(1, int(2*micros(r.batchTime))/n)
	walks, longest := make([]float64, 0, steps), make([]float64, steps)
	one, sum := []float64{1}, []float64{0}
	iterate := func() {
		length := time.Duration(n) * time.Microsecond
		if r.rank == r.root {
			length += length / 5
		}
		walks = append(walks, micros(walker.walk(length)))
		exchange()
		r.must(mpi.Allreduce(r.ctx, r.world, sum, one, mpi.Sum))
	}
	r.batch(1+steps/4, iterate)
	walks = walks[:0]
	beyond := r.batch(steps, iterate)
	r.must(mpi.Allreduce(r.ctx, r.world, longest, walks, mpi.Max))
	for _, us := range longest {
		beyond -= us
	}
	expect(r, sum, float64(r.ranks))
	return beyond / float64(steps)
}

// A walker stands for a computation: it changes one cache line after another.
type walker struct {
	words []uint64
	at    int
}

// walk goes on for at least the given time, and returns how long it really took.
func (w *walker) walk(length time.Duration) time.Duration {
	const lineWords, chunkWords = 8, 512
	for start := time.Now(); ; {
		chunk := w.words[w.at:][:chunkWords]
		for i := 0; i < chunkWords; i += lineWords {
			chunk[i]++
		}
		w.at = (w.at + chunkWords) % (walkBytes / wordSize)
		if took := time.Since(start); took >= length {
			return took
		}
	}
}
