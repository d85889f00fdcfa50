package rma

import "unsafe"

// Word holds one number of any type in its first bytes. The others are zero.
type Word uint64

// WordOf returns the word for a number.
func WordOf[T any](number T) (w Word) {
	*(*T)(unsafe.Pointer(&w)) = number
	return w
}

// NumberIn is the inverse of [WordOf].
func NumberIn[T any](w Word) T { return *(*T)(unsafe.Pointer(&w)) }

// loadWord returns the word for an element of 1, 2, 4 or 8 bytes.
func loadWord(element []byte) Word {
	switch p := unsafe.Pointer(&element[0]); len(element) {
	case 8:
		return *(*Word)(p)
	case 4:
		return WordOf(*(*uint32)(p))
	case 2:
		return WordOf(*(*uint16)(p))
	}
	return WordOf(element[0])
}

// bytes returns the memory of a number of that width.
func (w *Word) bytes(width int) []byte { return (*[8]byte)(unsafe.Pointer(w))[:width] }
