package datatype

import (
	"encoding/binary"
	"unsafe"

	"github.com/weft-hpc/weft/internal/errs"
)

// Pack copies the message of b to the start of dst, as a send would transmit it,
// and returns b.Size(). If dst is shorter, it fails and writes nothing.
func Pack(dst []byte, b Buffer) (int, error) {
	if err := checkRoom("Pack: dst", len(dst), b, b.size); err != nil {
		return 0, err
	}
	return b.PackAt(dst, 0), nil
}

// Unpack fills b from the start of src and returns b.Size(). If src is shorter, it
// fails and writes nothing.
func Unpack(b Buffer, src []byte) (int, error) {
	if err := checkRoom("Unpack: src", len(src), b, b.size); err != nil {
		return 0, err
	}
	return b.UnpackAt(src, 0), nil
}

// PackExternal is [Pack] in MPI's portable external32 form, and returns
// b.ExternalSize(). Each number is big-endian and as wide as in memory, a complex
// number is its real part and then its imaginary part, and a struct is its fields
// without padding or blank fields. A view is converted by the elements of its
// type, not of its slice.
func PackExternal(dst []byte, b Buffer) (int, error) {
	return transferExternal(pack, "PackExternal: dst", dst, b)
}

// UnpackExternal is the reverse of [PackExternal]. It leaves padding as it is.
func UnpackExternal(b Buffer, src []byte) (int, error) {
	return transferExternal(unpack, "UnpackExternal: src", src, b)
}

// ExternalSize returns the number of bytes that [PackExternal] makes of b.
func (b Buffer) ExternalSize() int {
	switch {
	case b.size == 0:
		return 0
	case b.isJoin():
		return b.typ.joined.externalSize
	}
	return b.size / b.typ.size * b.typ.externalSize
}

func checkRoom(name string, have int, b Buffer, need int) error {
	if have < need {
		return errs.Invalid("%s has %d bytes, and the buffer needs %d", name, have, need)
	}
	return b.Err()
}

func transferExternal(d direction, name string, packed []byte, b Buffer) (int, error) {
	size := b.ExternalSize()
	if err := checkRoom(name, len(packed), b, size); err != nil {
		return 0, err
	}
	(&converter{direction: d, packed: packed}).buffer(b)
	return size, nil
}

// converter walks a type's description, since the compiled form does not hold the
// element types.
type converter struct {
	direction direction
	packed    []byte         // what is left of the external form
	first     unsafe.Pointer // displacements count from here
}

func (c *converter) buffer(b Buffer) {
	switch {
	case b.size == 0:
	case b.isJoin():
		b.typ.joined.forEach(c.buffer)
	default:
		c.first = b.first
		c.items(b.typ, b.size/b.typ.size, -b.typ.first)
	}
}

// items converts count items of t, the first with its origin at displacement at.
func (c *converter) items(t *Type, count, at int) {
	switch {
	case t.externalSize == 0:
	case t.scalar.width > 0:
		c.scalars(t.scalar, bytesAt(unsafe.Add(c.first, at), count*t.size))
	default:
		for i := range count {
			for j := range t.repeats {
				for _, b := range t.blocks {
					c.items(b.elem, b.count, at+i*t.extent+j*t.stride+b.at)
				}
			}
		}
	}
}

func (c *converter) scalars(s scalar, mem []byte) {
	dst, src := c.packed[:len(mem)], mem
	if c.direction == unpack {
		dst, src = src, dst
	}
	c.packed = c.packed[len(mem):]
	s.convert(dst, src)
}

// convert changes between native and big-endian order, which is the same step both ways.
func (s scalar) convert(dst, src []byte) {
	switch {
	case s.isBool: // In external32 any byte but 0 is true, but in Go it must be 1.
		for i, v := range src {
			dst[i] = min(v, 1)
		}
	case s.width == 1:
		copy(dst, src)
	case s.width == 2:
		for i := 0; i < len(src); i += 2 {
			binary.BigEndian.PutUint16(dst[i:], binary.NativeEndian.Uint16(src[i:]))
		}
	case s.width == 4:
		for i := 0; i < len(src); i += 4 {
			binary.BigEndian.PutUint32(dst[i:], binary.NativeEndian.Uint32(src[i:]))
		}
	default:
		for i := 0; i < len(src); i += 8 {
			binary.BigEndian.PutUint64(dst[i:], binary.NativeEndian.Uint64(src[i:]))
		}
	}
}
