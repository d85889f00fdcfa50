//go:build !amd64

package cpu

// Pause tells the processor that this is a wait loop.
func Pause() {}

// Prefetch starts to fetch b.
func Prefetch([]byte) {}

// PrefetchForWriting starts to take b from other cores' caches into this one's.
func PrefetchForWriting([]byte) {}
