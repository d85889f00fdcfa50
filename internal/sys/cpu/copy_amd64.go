//go:build !race

package cpu

import (
	"unsafe"

	xcpu "golang.org/x/sys/cpu"
)

// loopIsFaster says that a loop of vector moves beats REP MOVS, which Go's copy uses from 2 KiB. On
// AMD's processors it
// takes half the time, when the lines on one side belong to another core.
var loopIsFaster = xcpu.X86.HasAVX2 && isAMD()

// CopyShared is copy, for slices that do not overlap and of which one is shared with another core.
func CopyShared(dst, src []byte) int {
	n := min(len(dst), len(src))
	if n < MinLoopCopy || !loopIsFaster {
		return copy(dst, src)
	}
	loopCopy(&dst[0], &src[0], n)
	return n
}

//go:noescape
func loopCopy(dst, src *byte, n int)

func isAMD() bool

// CanBypassCache says whether [CopyBypassingCache] differs from copy.
var CanBypassCache = xcpu.X86.HasAVX2

// CopyBypassingCache is copy, for slices of one length that do not overlap. It writes to memory
// and not to this core's cache, and its stores are complete when it returns.
func CopyBypassingCache(dst, src []byte) {
	const line = 64
	head := int(-uintptr(unsafe.Pointer(unsafe.SliceData(dst))) % line)
	if len(src) < head+line || !CanBypassCache {
		copy(dst, src)
		return
	}
	tail := head + (len(src)-head)&^(line-1)
	copy(dst[:head], src)
	copy(dst[tail:], src[tail:])
	copyNonTemporal(&dst[head:tail][0], &src[head], tail-head)
}

//go:noescape
func copyNonTemporal(dst, src *byte, n int)
