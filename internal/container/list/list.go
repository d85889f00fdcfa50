// Package list holds two queues. A [List] is doubly linked by nodes that live inside its
// elements, so that joining it allocates nothing and leaving it from the middle takes no
// search. An [Inbox] alone is safe for concurrent use.
package list

// Node is an element's place in at most one list at a time.
type Node[T any] struct {
	prev, next *Node[T]
	// Owner is the element. It is nil while the node is in no list.
	Owner *T
}

// Next returns the following node, or nil.
func (n *Node[T]) Next() *Node[T] { return n.next }

// List is first in, first out. The zero List is empty.
type List[T any] struct{ head, tail *Node[T] }

// Empty reports whether the list has no element.
func (l *List[T]) Empty() bool { return l.head == nil }

// Head returns the oldest node, or nil.
func (l *List[T]) Head() *Node[T] { return l.head }

// First returns the oldest element, or nil.
func (l *List[T]) First() *T {
	if l.head == nil {
		return nil
	}
	return l.head.Owner
}

// Push appends owner by its node n.
func (l *List[T]) Push(n *Node[T], owner *T) {
	n.prev, n.Owner = l.tail, owner
	if l.tail == nil {
		l.head = n
	} else {
		l.tail.next = n
	}
	l.tail = n
}

// Remove takes out n, which is in l.
func (l *List[T]) Remove(n *Node[T]) {
	if n.prev == nil {
		l.head = n.next
	} else {
		n.prev.next = n.next
	}
	if n.next == nil {
		l.tail = n.prev
	} else {
		n.next.prev = n.prev
	}
	*n = Node[T]{}
}

// All yields the elements, oldest first. The one just yielded may be removed.
func (l *List[T]) All(yield func(*T) bool) {
	for n := l.head; n != nil; {
		next := n.next
		if !yield(n.Owner) {
			return
		}
		n = next
	}
}
