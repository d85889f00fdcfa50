// Package paged maps ranks to per-peer state as fast as a slice would, in memory
// that follows the peers in use: a job of a million ranks adds 128 KiB.
package paged

const pageSize = 64

// Table maps ranks, which are not negative, to *T. The zero Table is empty.
type Table[T any] struct {
	pages []*[pageSize]*T
	all   []*T
}

// Get returns a rank's entry, or nil if it has none or is negative.
func (t *Table[T]) Get(rank int) *T {
	if pages, page := t.pages, uint(rank)/pageSize; page < uint(len(pages)) && pages[page] != nil {
		return pages[page][uint(rank)%pageSize]
	}
	return nil
}

// Add enters a rank that has no entry yet.
func (t *Table[T]) Add(rank int, entry *T) {
	page := rank / pageSize
	if missing := page + 1 - len(t.pages); missing > 0 {
		t.pages = append(t.pages, make([]*[pageSize]*T, missing)...)
	}
	if t.pages[page] == nil {
		t.pages[page] = new([pageSize]*T)
	}
	t.pages[page][rank%pageSize] = entry
	t.all = append(t.all, entry)
}

// All returns the entries in the order added.
func (t *Table[T]) All() []*T { return t.all }
