//go:build !purego

package vec

import (
	"unsafe"

	"golang.org/x/sys/cpu"
)

// stride is the bytes that one iteration of a kernel's loop takes.
const stride = 64

// vector applies op to as many leading elements as the kernels can, and counts them.
func vector[F float](op operation, acc, in []F) int {
	width := int(unsafe.Sizeof(F(0)))
	size := len(acc) * width &^ (stride - 1)
	if size == 0 || !cpu.X86.HasAVX {
		return 0
	}
	if width == 8 {
		avx64(op, unsafe.Pointer(&acc[0]), unsafe.Pointer(&in[0]), size)
	} else {
		avx32(op, unsafe.Pointer(&acc[0]), unsafe.Pointer(&in[0]), size)
	}
	return size / width
}

// The kernels take a size in bytes that is a positive multiple of stride.

//go:noescape
func avx64(op operation, acc, in unsafe.Pointer, size int)

//go:noescape
func avx32(op operation, acc, in unsafe.Pointer, size int)
