package tcp

// queue is first in, first out, and allocates nothing in steady use.
type queue[T any] struct {
	items []T
	head  int
}

func (q *queue[T]) len() int  { return len(q.items) - q.head }
func (q *queue[T]) all() []T  { return q.items[q.head:] }
func (q *queue[T]) first() *T { return &q.items[q.head] }
func (q *queue[T]) push(v T)  { q.items = append(q.items, v) }

func (q *queue[T]) pop() T {
	v := *q.first()
	clear(q.all()[:1])
	if q.head++; q.head >= q.len() {
		n := copy(q.items, q.all())
		clear(q.all())
		q.items, q.head = q.items[:n], 0
	}
	return v
}
