package main

import (
	"fmt"
	"time"
	"unsafe"

	"github.com/weft-hpc/weft/mpi"
)

// In the workloads here rank 0 is the origin, and rank 1 the target. Each has a window of its own,
// from NewWindow. The target waits in the collective that ends a batch, unless it is said to compute.

const origin, target = 0, 1

func openWindow[T any](r *racer, length int) *mpi.Window[T] {
	w, err := mpi.NewWindow[T](r.ctx, r.world, length)
	r.must(err)
	return w
}

// onOrigin returns an iteration in which only the origin does anything.
func (r *racer) onOrigin(iterate func()) func() {
	if r.rank != origin {
		return func() {}
	}
	return iterate
}

// put is the time of a put of n bytes and its flush.
func put(r *racer, n int) float64 {
	out, words, _ := prepare[byte](r, n, 1)
	w := openWindow[byte](r, n)
	us := r.perIteration(r.onOrigin(func() {
		r.rewrite(words)
		r.must(w.Put(out, target, 0))
		r.must(w.Flush(r.ctx, target))
	}))
	if r.rank == target {
		expect(r, w.Local(), byte(r.number(origin)))
	}
	r.must(w.Close(r.ctx))
	return us
}

// get is the time of a get of n bytes and its flush. Its source is the target's part. To write that
// before each use, the target has to know when, so a written get has a message each way in its time.
func get(r *racer, n int) float64 {
	_, _, in := prepare[byte](r, 1, n)
	w, signal := openWindow[byte](r, wordSize*wordsFor(n)), mpi.Slice(make([]byte, 1))
	words := unsafe.Slice((*uint64)(unsafe.Pointer(&w.Local()[0])), wordsFor(n))
	fill(words, r.patterns[r.number(r.rank)])
	fetch := func() {
		r.must(w.Get(in, target, 0))
		r.must(w.Flush(r.ctx, target))
	}
	iterate := r.onOrigin(fetch)
	if r.written {
		iterate = func() {
			if r.rank == target {
				r.rewrite(words)
				r.send(signal, 0)
				r.recv(signal, 0)
			} else {
				r.recv(signal, 0)
				fetch()
				r.send(signal, 0)
			}
		}
	}
	us := r.perIteration(iterate)
	if r.rank == origin {
		expect(r, in, byte(r.number(target)))
	}
	r.must(w.Close(r.ctx))
	return us
}

// accumulate is the time to add n bytes of float64s to the target's, and to flush.
func accumulate(r *racer, n int) float64 {
	out, words, _ := prepare[float64](r, n, 1)
	w := openWindow[float64](r, len(out))
	iterate := r.onOrigin(func() {
		r.rewrite(words)
		r.must(mpi.Accumulate(w, out, target, 0, mpi.AtomicSum))
		r.must(w.Flush(r.ctx, target))
	})
	us := r.perIteration(iterate)
	clear(w.Local())
	if r.batch(1, iterate); r.rank == target {
		expect(r, w.Local(), float64(r.number(origin)))
	}
	r.must(w.Close(r.ctx))
	return us
}

// A counter is an int64 on the target, to which only the origin adds.
type counter struct {
	*racer
	window *mpi.Window[int64]
	added  int64
}

func (c *counter) add() {
	was, err := mpi.FetchAndOp(c.ctx, c.window, 1, target, 0, mpi.AtomicSum)
	if c.must(err); was != c.added {
		c.must(fmt.Errorf("the counter was %d, not %d", was, c.added))
	}
	c.added++
}

// fetchAndOp is the time to add to a counter, and to have what it was.
func fetchAndOp(r *racer, _ int) float64 {
	c := counter{racer: r, window: openWindow[int64](r, 1)}
	us := r.perIteration(r.onOrigin(c.add))
	r.must(c.window.Close(r.ctx))
	return us
}

// fetchAndOpBusy is fetchAndOp for n milliseconds, in which the target computes and calls nothing.
// If the first operation has to wait for the target's next call, it is the only one.
func fetchAndOpBusy(r *racer, n int) float64 {
	c := counter{racer: r, window: openWindow[int64](r, 1)}
	r.batch(1, r.onOrigin(c.add))
	length := time.Duration(n) * time.Millisecond
	start, before := time.Now(), c.added
	for now := start; now.Sub(start) < length; now = time.Now() {
		if r.rank == origin {
			c.add()
		}
	}
	us := micros(time.Since(start)) / float64(max(1, c.added-before))
	r.must(c.window.Close(r.ctx))
	return us
}
