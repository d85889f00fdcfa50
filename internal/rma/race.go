//go:build race

package rma

import (
	"runtime"
	"unsafe"
)

// noteWrite tells the race detector of the stores of a vector kernel, which it cannot see.
func noteWrite(b []byte) { runtime.RaceWriteRange(unsafe.Pointer(unsafe.SliceData(b)), len(b)) }
