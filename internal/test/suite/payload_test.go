package suite_test

import (
	"bytes"
	"math/rand/v2"
	"sync"
)

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// randomBytes is the same on every rank, and nobody writes to it.
var randomBytes = sync.OnceValue(makeRandomBytes)

//go:norace
func makeRandomBytes() []byte {
	b := make([]byte, 17<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b[:1<<20+7])
	for done := 1<<20 + 7; done < len(b); {
		done += copy(b[done:], b[:done])
	}
	return b
}

// payload returns up to 16 MiB that depend on seed. Payloads overlap, as send buffers may.
func payload(seed, size int) []byte { return randomBytes()[uint(seed)*7919%(1<<20):][:size:size] }

const filler = 0xA5

// blank returns a buffer full of filler, in which any write shows.
func blank(size int) []byte { return bytes.Repeat([]byte{filler}, size) }

// overwrite overwrites a buffer that is no longer lent, which the race detector watches.
func overwrite(b []byte) { copy(b, blank(len(b))) }
