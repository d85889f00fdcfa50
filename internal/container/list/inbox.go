package list

import (
	"sync"
	"sync/atomic"
)

// Inbox takes items from any goroutine to one that polls. The zero Inbox is empty.
type Inbox[T any] struct {
	due   atomic.Bool
	mu    sync.Mutex
	items []T
}

// Post adds an item.
func (b *Inbox[T]) Post(item T) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.items = append(b.items, item)
	b.due.Store(true)
}

// Due reports whether there are items. It takes no lock.
func (b *Inbox[T]) Due() bool { return b.due.Load() }

// Take removes all items, and returns them oldest first.
func (b *Inbox[T]) Take() []T {
	if !b.Due() {
		return nil
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	items := b.items
	b.items = nil
	b.due.Store(false)
	return items
}
