package rma

import (
	"reflect"
	"unsafe"

	"github.com/weft-hpc/weft/internal/coll/vec"
	"github.com/weft-hpc/weft/internal/errs"
)

// Atomic is an operation on one element.
type Atomic int

// All but the last are documented in package mpi.
const (
	Sum Atomic = iota + 1
	Min
	Max
	And
	Or
	Xor
	Swap
	Load
	compareAndSwap // It is a Swap, if the element has the expected value.
	atomicsEnd
)

// A kernel combines the elements of in with those of acc, which is as long.
type kernel struct {
	combine func(acc, in []byte) // It is nil if the elements allow no such operation.
	leading vec.Kernel           // If it is not nil, it is a shorter way to what combine does for whole registers.
}

// kernels has a kernel for each operation that one kind of element allows.
type kernels [atomicsEnd]kernel

var kernelsByKind = [reflect.Float64 + 1]kernels{
	reflect.Int: integers[int](), reflect.Int8: integers[int8](), reflect.Int16: integers[int16](),
	reflect.Int32: integers[int32](), reflect.Int64: integers[int64](),
	reflect.Uint: integers[uint](), reflect.Uint8: integers[uint8](), reflect.Uint16: integers[uint16](),
	reflect.Uint32: integers[uint32](), reflect.Uint64: integers[uint64](), reflect.Uintptr: integers[uintptr](),
	reflect.Float32: numbers[float32](), reflect.Float64: numbers[float64](),
}

func kernelsOf(element reflect.Type) *kernels {
	if kind := element.Kind(); kind <= reflect.Float64 {
		return &kernelsByKind[kind]
	}
	return new(kernels)
}

type integer interface {
	int | int8 | int16 | int32 | int64 | uint | uint8 | uint16 | uint32 | uint64 | uintptr
}

func numbers[T integer | float32 | float64]() kernels {
	vector := vec.KernelsFor(reflect.TypeFor[T]().Kind())
	return kernels{
		Sum:  {func(acc, in []byte) { vec.Sum(as[T](acc), as[T](in)) }, vector.Sum},
		Min:  {func(acc, in []byte) { vec.Min(as[T](acc), as[T](in)) }, vector.Min},
		Max:  {func(acc, in []byte) { vec.Max(as[T](acc), as[T](in)) }, vector.Max},
		Swap: {combine: func(acc, in []byte) { copy(acc, in) }},
		Load: {combine: func(_, _ []byte) {}},
	}
}

func integers[T integer]() kernels {
	k, vector := numbers[T](), vec.KernelsFor(reflect.TypeFor[T]().Kind())
	k[And] = kernel{func(acc, in []byte) { vec.And(as[T](acc), as[T](in)) }, vector.And}
	k[Or] = kernel{func(acc, in []byte) { vec.Or(as[T](acc), as[T](in)) }, vector.Or}
	k[Xor] = kernel{func(acc, in []byte) { vec.Xor(as[T](acc), as[T](in)) }, vector.Xor}
	k[compareAndSwap] = k[Swap]
	return k
}

// as returns the memory of b as numbers. Those in a packet may be unaligned, which amd64 and arm64 allow.
func as[T any](b []byte) []T {
	var number T
	return unsafe.Slice((*T)(unsafe.Pointer(unsafe.SliceData(b))), len(b)/int(unsafe.Sizeof(number)))
}

// Elements returns the memory of b as n elements.
func Elements[T any](b []byte, n int) []T {
	if len(b) == 0 {
		return make([]T, n) // They take no memory.
	}
	return unsafe.Slice((*T)(unsafe.Pointer(&b[0])), n)
}

// find returns nil if there is no such operation on these elements.
func (k *kernels) find(op Atomic) *kernel {
	if op < 0 || op >= atomicsEnd || k[op].combine == nil {
		return nil
	}
	return &k[op]
}

// allows reports whether the program may name an operation.
func (w *Window) allows(op Atomic) bool {
	return w != nil && op >= Sum && op <= Load && w.kernels[op].combine != nil
}

// refuseAtomic returns the reason for which allows is false.
func (w *Window) refuseAtomic(op Atomic) error {
	switch {
	case w == nil:
		return errNilWindow
	case op < Sum || op > Load:
		return errs.Invalid("there is no Atomic %d; use AtomicSum or another of the constants", op)
	}
	return errs.Invalid("AtomicAnd, AtomicOr and AtomicXor need a window of integers")
}
