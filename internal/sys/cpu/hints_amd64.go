package cpu

// Pause tells the processor that this is a wait loop.
func Pause()

// Prefetch starts to fetch b.
//
//go:noescape
func Prefetch(b []byte)

// PrefetchForWriting starts to take b from other cores' caches into this one's.
//
//go:noescape
func PrefetchForWriting(b []byte)
