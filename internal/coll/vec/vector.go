package vec

import (
	"reflect"
	"runtime"
	"unsafe"

	"golang.org/x/sys/cpu"
)

type operation int

const (
	sum operation = iota
	prod
	minimum
	maximum
	and
	or
	xor
	minLoc
	maxLoc
	operations
)

// A Kernel combines as many of the first size bytes as fill its registers, and counts them.
type Kernel func(acc, in *byte, size int) (done int)

// kernelTable holds the kernels by operation and by the kind of number.
type kernelTable [operations][reflect.Complex128 + 1]Kernel

// MinVector is the size in bytes below which calling a kernel costs more than it saves.
const MinVector = 32

// vector applies op to the leading elements that a kernel takes, and returns the others, in
// slices of one length. An element is a T, or a location of one.
func vector[T number, E any](op operation, acc, in []E) (accRest, inRest []E) {
	n, done := min(len(acc), len(in)), 0
	if width := int(unsafe.Sizeof(acc[0])); n*width >= MinVector && canRunKernels() {
		if k := kernels[op][reflect.TypeFor[T]().Kind()]; k != nil {
			done = k((*byte)(unsafe.Pointer(&acc[0])), (*byte)(unsafe.Pointer(&in[0])), n*width) / width
		}
	}
	return acc[done:n], in[done:n]
}

// Kernels are those that the functions of the same names use. Any of them may be nil.
type Kernels struct{ Sum, Min, Max, And, Or, Xor Kernel }

// KernelsFor is for a caller that combines one kind of number often, and saves the look-up each time.
func KernelsFor(kind reflect.Kind) Kernels {
	if !canRunKernels() {
		return Kernels{}
	}
	return Kernels{kernels[sum][kind], kernels[minimum][kind], kernels[maximum][kind], kernels[and][kind], kernels[or][kind], kernels[xor][kind]}
}

// canRunKernels reports whether this processor has the kernels' instructions. Every arm64 has NEON.
func canRunKernels() bool { return runtime.GOARCH != "amd64" || cpu.X86.HasAVX2 }
