//go:build !amd64 || race

package cpu

// CopyShared is copy, for slices that do not overlap and of which one is shared with another core.
func CopyShared(dst, src []byte) int { return copy(dst, src) }

// CanBypassCache says whether [CopyBypassingCache] differs from copy.
const CanBypassCache = false

// CopyBypassingCache is copy, for slices of one length that do not overlap.
func CopyBypassingCache(dst, src []byte) { copy(dst, src) }
