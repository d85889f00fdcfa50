package cpu

// Pause tells the processor that this is a wait loop.
func Pause()

// StoreReleaseAndPrefetch stores v after all earlier stores, and starts to take
// ownership of the cache line at next. Unlike sync/atomic's store, it does not hold
// back later loads, and so does not wait for p's cache line.
//
//go:noescape
func StoreReleaseAndPrefetch(p *uint64, v uint64, next *uint64)
