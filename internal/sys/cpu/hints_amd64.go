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

// StoreRelease stores v after all earlier stores, as any store does here. Unlike
// sync/atomic's, it does not hold back later loads, and so does not wait for the cache line.
func StoreRelease(p *uint64, v uint64) { *p = v }
