package datatype

import (
	"math"
	"reflect"
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/errs"
)

// scalar is the unit whose byte order depends on the machine.
type scalar struct {
	width  int
	isBool bool
}

type cacheEntry struct {
	goType reflect.Type
	typ    *Type
}

var (
	basics     = basicTypes()
	composites sync.Map // reflect.Type to *cacheEntry

	// recent is a cache in front of composites, in which a lookup takes a tenth of a small send's time.
	recent [256]atomic.Pointer[cacheEntry]
)

// Of returns the type of one T, which may be a boolean, a number, or an array or
// struct of such. Its size and extent are those of T in memory, padding included.
// A T that holds a pointer, string, slice, map, channel, function or interface
// gives an invalid type.
func Of[T any]() *Type {
	goType := reflect.TypeFor[T]()
	if kind := goType.Kind(); kind <= reflect.Complex128 {
		return basics[kind]
	}
	return typeOf(goType)
}

func basicTypes() (types [reflect.Complex128 + 1]*Type) {
	for _, zero := range []any{
		false, 0, int8(0), int16(0), int32(0), int64(0),
		uint(0), uint8(0), uint16(0), uint32(0), uint64(0), uintptr(0),
		float32(0), float64(0), complex64(0), complex128(0),
	} {
		goType := reflect.TypeOf(zero)
		t := opaque(goType)
		t.externalSize = t.size
		t.scalar = scalar{width: t.size, isBool: goType.Kind() == reflect.Bool}
		if goType.Kind() >= reflect.Complex64 {
			t.scalar.width /= 2
		}
		types[goType.Kind()] = t
	}
	return types
}

// opaque returns the type that takes all the bytes of a goType as one element.
func opaque(goType reflect.Type) *Type {
	size := int(goType.Size())
	t := &Type{maxRun: math.MaxInt, piece: piece{size: size}, call: call{name: goType.String()}}
	if size > 0 {
		t.bounds = bounds{data: span{0, size, true}, align: goType.Align(), extent: size}
	}
	return t
}

func typeOf(goType reflect.Type) *Type {
	if kind := goType.Kind(); kind <= reflect.Complex128 {
		return basics[kind]
	}
	slot := &recent[reflect.ValueOf(goType).Pointer()/32%uintptr(len(recent))]
	if c := slot.Load(); c != nil && c.goType == goType {
		return c.typ
	}
	entry, ok := composites.Load(goType)
	if !ok {
		entry, _ = composites.LoadOrStore(goType, &cacheEntry{goType, composite(goType)})
	}
	c := entry.(*cacheEntry)
	slot.Store(c)
	return c.typ
}

// composite returns the type of an array or struct. Messages take it whole; its
// blocks serve the external form, which has no padding.
func composite(goType reflect.Type) *Type {
	if path, pointer := findPointer(goType); pointer != nil {
		return failed(pointerError(goType, path, pointer))
	}
	t := opaque(goType)
	if t.size == 0 {
		return t
	}
	t.shape = shape{repeats: 1, blocks: members(goType)}.withoutEmptyBlocks()
	uniform := true
	for _, b := range t.blocks {
		t.externalSize += b.count * b.elem.externalSize
		uniform = uniform && b.elem.scalar == t.blocks[0].elem.scalar
	}
	if uniform && t.externalSize == t.size {
		t.scalar = t.blocks[0].elem.scalar
	}
	return t
}

func members(goType reflect.Type) []block {
	if goType.Kind() == reflect.Array {
		return []block{{count: goType.Len(), elem: typeOf(goType.Elem())}}
	}
	var blocks []block
	for field := range goType.Fields() {
		if field.Name != "_" {
			blocks = append(blocks, block{count: 1, at: int(field.Offset), elem: typeOf(field.Type)})
		}
	}
	return blocks
}

// findPointer returns the first part of goType that refers to other memory, and
// the selectors that lead to it.
func findPointer(goType reflect.Type) (path string, pointer reflect.Type) {
	switch kind := goType.Kind(); {
	case kind <= reflect.Complex128 || goType.Size() == 0:
		return "", nil
	case kind == reflect.Array:
		path, pointer = findPointer(goType.Elem())
		return "[0]" + path, pointer
	case kind == reflect.Struct:
		for field := range goType.Fields() {
			if typeOf(field.Type).err != nil {
				path, pointer = findPointer(field.Type)
				return "." + field.Name + path, pointer
			}
		}
		return "", nil
	}
	return "", goType
}

func pointerError(goType reflect.Type, path string, pointer reflect.Type) error {
	const cure = "which would mean nothing to another process; use numbers, and arrays and structs of them, or send the value with package mpi/object"
	if goType.Kind() == reflect.Slice {
		return errs.Invalid("element type %v holds a pointer, which would mean nothing to another process; "+
			"give a slice to Slice and not to Value, keep a matrix in one flat slice, or send the value with package mpi/object", goType)
	}
	if path == "" {
		return errs.Invalid("element type %v holds a pointer, %s", goType, cure)
	}
	return errs.Invalid("element type %v holds a pointer in %s (%v), %s", goType, path, pointer, cure)
}
