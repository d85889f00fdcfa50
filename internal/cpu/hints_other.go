//go:build !amd64

package cpu

import "sync/atomic"

// Pause tells the processor that this is a wait loop.
func Pause() {}

// StoreReleaseAndPrefetch stores v after all earlier stores.
func StoreReleaseAndPrefetch(p *uint64, v uint64, _ *uint64) { atomic.StoreUint64(p, v) }
