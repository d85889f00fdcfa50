// Package ring holds a queue of values in a circular array, which steady traffic never allocates.
package ring

// Queue is first in, first out. The zero Queue is empty. A pointer to an element is valid
// until the next Push or Pop.
type Queue[T any] struct {
	slots       []T // The length is zero, or a power of two.
	first, used int
}

// Len returns the number of elements.
func (q *Queue[T]) Len() int { return q.used }

// At returns the element that has i older ones before it.
func (q *Queue[T]) At(i int) *T { return &q.slots[(q.first+i)&(len(q.slots)-1)] }

// Push appends a zero element, and returns it.
func (q *Queue[T]) Push() *T {
	if q.used == len(q.slots) {
		slots := make([]T, max(2*q.used, 4))
		copy(slots[copy(slots, q.slots[q.first:]):], q.slots[:q.first])
		q.slots, q.first = slots, 0
	}
	q.used++
	return q.At(q.used - 1)
}

// Pop removes the oldest element.
func (q *Queue[T]) Pop() {
	var zero T
	*q.At(0) = zero
	q.first, q.used = (q.first+1)&(len(q.slots)-1), q.used-1
}
