package main

import (
	"fmt"
	"os"
	"runtime/debug"
	"unsafe"
)

const (
	wordSize = 8
	// numbers is how many different numbers are sent. They fit every element type.
	numbers = 128
)

type element interface{ byte | int32 | float64 }

// buffers holds what a rank sends and receives. Every element of a source holds
// one number, which follows from the sender's rank and the version, so a receiver
// knows what must arrive.
type buffers struct {
	source, destination, walked arena
	written                     bool // the source is written before each use
	version                     int
	patterns                    [numbers]uint64 // for each number, a word of elements that hold it
}

// An arena is heap memory that starts on a page and serves one workload after
// another, so that its pages are faulted in only once.
type arena []uint64

// words returns room for a number of bytes.
func (a *arena) words(bytes int) []uint64 {
	n := wordsFor(bytes)
	if n > len(*a) {
		page, size := os.Getpagesize(), 1<<13
		for size < n {
			size *= 8
		}
		grown, outgrown := make([]uint64, size+page/wordSize), *a != nil
		*a = grown[int(-uintptr(unsafe.Pointer(&grown[0]))%uintptr(page))/wordSize:][:size]
		if outgrown {
			debug.FreeOSMemory() // The scavenger would otherwise do this during another job's turn.
		}
	}
	return (*a)[:n]
}

func wordsFor(bytes int) int { return (bytes + wordSize - 1) / wordSize }

// elements views words as the elements that fit in a number of bytes, or as one.
func elements[T element](words []uint64, bytes int) []T {
	return unsafe.Slice((*T)(unsafe.Pointer(&words[0])), max(1, bytes/int(unsafe.Sizeof(T(0)))))
}

// prepare returns a source that has been written once, the same memory as words for
// [racer.rewrite], and a destination. The lengths are in bytes.
func prepare[T element](r *racer, outBytes, inBytes int) (out []T, words []uint64, in []T) {
	for number := range r.patterns {
		pattern := elements[T](r.patterns[number:], wordSize)
		for i := range pattern {
			pattern[i] = T(number)
		}
	}
	words = r.source.words(outBytes)
	fill(words, r.patterns[r.number(r.rank)])
	return elements[T](words, outBytes), words, elements[T](r.destination.words(inBytes), inBytes)
}

// number returns what a rank's source holds in the current version.
func (r *racer) number(rank int) int { return (r.version + rank) & (numbers - 1) }

// rewrite writes a source before its use, if the workload was asked to.
func (r *racer) rewrite(words []uint64) {
	if r.written {
		fill(words, r.patterns[r.number(r.rank)])
	}
}

// fill stores a word at a time, as the C twin does. Go's memmove and C's would not
// do the same work: they begin to bypass the cache at different lengths.
func fill(words []uint64, pattern uint64) {
	var lines [][8]uint64 // Ranging over whole cache lines leaves no bounds check in the loop.
	if len(words) >= 8 {
		lines = unsafe.Slice((*[8]uint64)(words), len(words)/8)
	}
	for i := range lines {
		w := &lines[i]
		w[0], w[1], w[2], w[3] = pattern, pattern, pattern, pattern
		w[4], w[5], w[6], w[7] = pattern, pattern, pattern, pattern
	}
	for i := 8 * len(lines); i < len(words); i++ {
		words[i] = pattern
	}
}

// expect ends the job unless a message holds want, since a time for the wrong result
// is worth nothing.
func expect[T element](r *racer, got []T, want T) { r.must(check(got, want)) }

// check reads all of a short message. Of a long one it reads about a thousand
// elements at even distances, and the last.
func check[T element](got []T, want T) error {
	for i := len(got) - 1; i >= 0; i -= 1 + len(got)/1024 {
		if got[i] != want {
			return fmt.Errorf("element %d of %d arrived as %v, not %v", i, len(got), got[i], want)
		}
	}
	return nil
}

// write is the time to write a source of n bytes, with no message. It shows whether
// writing costs the same here and in the C twin.
func write(r *racer, n int) float64 {
	_, words, _ := prepare[byte](r, n, 1)
	return r.perIteration(func() { r.rewrite(words) })
}
