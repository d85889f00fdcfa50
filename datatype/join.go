package datatype

import (
	"fmt"
	"sort"
)

// maxParts limits joins of joins, which can double the number of parts each time.
const maxParts = 1 << 22

// Join returns the buffer of one message that is made of the parts, in order. It
// takes up to 4,194,304 parts that are not empty, counting those of nested joins.
//
// A part that is itself a join is shared and not copied, so a message may be built up
// with b = Join(b, part), or with b = Join(part, b). The earlier b stays valid.
func Join(parts ...Buffer) Buffer {
	var (
		m           checked
		size, count int
		last        Buffer
	)
	for i, b := range parts {
		if err := b.Err(); err != nil {
			return Buffer{typ: failed(fmt.Errorf("part %d of Join: %w", i, err))}
		}
		if b.size > 0 {
			size, count, last = m.add(size, b.size), count+b.partCount(), b
		}
	}
	switch {
	case m.overflowed:
		return Buffer{typ: invalid("Join: the total size overflows int")}
	case count > maxParts:
		return Buffer{typ: invalid("Join: %d parts, more than the limit of %d; describe parts of one slice with Indexed", count, maxParts)}
	case size == last.size:
		return last
	}
	return Buffer{size: size, typ: &Type{joined: ropeOf(parts)}}
}

func (b Buffer) isJoin() bool { return b.typ != nil && b.typ.joined != nil }

// partCount returns the number of parts in b, which is not empty.
func (b Buffer) partCount() int {
	if b.isJoin() {
		return b.typ.joined.count
	}
	return 1
}

// rope is the list of a join's parts, kept as an AVL tree whose nodes never change.
// Joining two ropes makes new nodes along one path and shares all the others, so its
// cost, and the depth of every walk, is logarithmic in the number of parts.
type rope struct {
	size, externalSize int
	count              int // the number of parts
	height             int // 0 for a leaf

	left, right *rope  // the halves of a node that is no leaf
	parts       []part // the contents of a leaf
}

// part is a buffer that is neither empty nor a join.
type part struct {
	Buffer
	end int // the offset in its leaf just past this part
}

// ropeOf makes one leaf of each run of buffers that are not joins, and concatenates
// the leaves and the joins.
func ropeOf(buffers []Buffer) (all *rope) {
	start := 0
	for i, b := range buffers {
		if b.isJoin() {
			all = concat(concat(all, newLeaf(buffers[start:i])), b.typ.joined)
			start = i + 1
		}
	}
	return concat(all, newLeaf(buffers[start:]))
}

// newLeaf returns nil if all the buffers are empty.
func newLeaf(buffers []Buffer) (leaf *rope) {
	for i, b := range buffers {
		if b.size == 0 {
			continue
		}
		if leaf == nil {
			leaf = &rope{parts: make([]part, 0, len(buffers)-i)}
		}
		leaf.size += b.size
		leaf.externalSize += b.ExternalSize()
		leaf.count++
		leaf.parts = append(leaf.parts, part{b, leaf.size})
	}
	return leaf
}

func newNode(left, right *rope) *rope {
	return &rope{
		size: left.size + right.size, externalSize: left.externalSize + right.externalSize,
		count: left.count + right.count, height: max(left.height, right.height) + 1,
		left: left, right: right,
	}
}

// concat returns a followed by b. Either may be nil.
func concat(a, b *rope) *rope {
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.height > b.height+1:
		return balance(a.left, concat(a.right, b))
	case b.height > a.height+1:
		return balance(concat(a, b.left), b.right)
	}
	return newNode(a, b)
}

// balance is newNode for halves whose heights may differ by two, in which case it rotates.
func balance(a, b *rope) *rope {
	switch {
	case a.height > b.height+1 && a.left.height >= a.right.height:
		return newNode(a.left, newNode(a.right, b))
	case a.height > b.height+1:
		return newNode(newNode(a.left, a.right.left), newNode(a.right.right, b))
	case b.height > a.height+1 && b.right.height >= b.left.height:
		return newNode(newNode(a, b.left), b.right)
	case b.height > a.height+1:
		return newNode(newNode(a, b.left.left), newNode(b.left.right, b.right))
	}
	return newNode(a, b)
}

// transfer copies between packed, which is not empty, and as many of r's bytes from off onwards.
func (r *rope) transfer(d direction, packed []byte, off int) {
	for r.height > 0 {
		switch n := r.left.size - off; {
		case n <= 0:
			r, off = r.right, -n
		case n >= len(packed):
			r = r.left
		default:
			r.left.transfer(d, packed[:n], off)
			r, packed, off = r.right, packed[n:], 0
		}
	}
	i := sort.Search(len(r.parts), func(i int) bool { return r.parts[i].end > off })
	off -= r.parts[i].end - r.parts[i].size
	for ; len(packed) > 0; i, off = i+1, 0 {
		packed = packed[r.parts[i].transfer(d, packed, off):]
	}
}

// forEach calls f with every part, in order.
func (r *rope) forEach(f func(Buffer)) {
	for ; r.height > 0; r = r.right {
		r.left.forEach(f)
	}
	for _, p := range r.parts {
		f(p.Buffer)
	}
}
