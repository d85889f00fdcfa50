// Package typemap lets the library see where the bytes of a datatype lie. Package datatype does
// not export that, because programs have no need of it.
package typemap

// Map describes items of one type that lie in a row, one extent apart. Displacements count
// bytes from the origin of the first.
type Map interface {
	// Span returns the least displacement of count items and the one after the greatest. It
	// reports false if those overflow an int.
	Span(count int) (lo, hi int, ok bool)
	// RunAt returns the displacement of the message's byte at an offset, and a number of bytes
	// from there on that are contiguous, which is at least 1. The byte lies within count items.
	RunAt(count, offset int) (at, size int)
}

// Of returns the map of a valid *datatype.Type. Package datatype sets it.
var Of func(t any) Map
