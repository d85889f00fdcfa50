// Package raw sees slices as memory. It never writes, and keeps no address past a call.
package raw

import "unsafe"

// SizeOf returns the size of a T in bytes.
func SizeOf[T any]() int {
	var v T
	return int(unsafe.Sizeof(v))
}

// Bytes returns the memory of s, whose elements hold no pointers.
func Bytes[T any](s []T) []byte {
	return unsafe.Slice((*byte)(unsafe.Pointer(unsafe.SliceData(s))), len(s)*SizeOf[T]())
}

// Overlap reports whether two slices have a byte in common.
func Overlap[T any](a, b []T) bool {
	x, y := uintptr(unsafe.Pointer(unsafe.SliceData(a))), uintptr(unsafe.Pointer(unsafe.SliceData(b)))
	return max(x, y) < min(x+uintptr(len(a)*SizeOf[T]()), y+uintptr(len(b)*SizeOf[T]()))
}
