//go:build !amd64

package cpu

import "sync/atomic"

// Pause tells the processor that this is a wait loop.
func Pause() {}

// Prefetch starts to fetch b.
func Prefetch([]byte) {}

// PrefetchForWriting starts to take b from other cores' caches into this one's.
func PrefetchForWriting([]byte) {}

// StoreRelease stores v after all earlier stores.
func StoreRelease(p *uint64, v uint64) { atomic.StoreUint64(p, v) }
