// Package pool recycles records and byte slices for a caller that holds a lock,
// so that steady traffic allocates nothing. What it keeps is bounded: after a
// burst, the garbage collector takes the rest.
package pool

import (
	"math/bits"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// MaxRecords is the most spare records of one kind that are kept.
const MaxRecords = 1 << 14

const (
	minClass     = 5       // 32 bytes
	maxClass     = 20      // 1 MiB
	bytesInClass = 2 << 20 // kept at most
)

// Records recycles *T. The zero value is ready.
type Records[T any] struct{ free []*T }

// Get returns a new record, or one just as it was given to Put.
func (p *Records[T]) Get() *T {
	last := len(p.free) - 1
	if last < 0 {
		return new(T)
	}
	r := p.free[last]
	p.free[last] = nil
	p.free = p.free[:last]
	return r
}

// Put takes back a record.
func (p *Records[T]) Put(r *T) {
	if len(p.free) < MaxRecords {
		p.free = append(p.free, r)
	}
}

// Bytes recycles byte slices in classes of powers of two. The zero value is ready.
type Bytes struct{ free [maxClass + 1][][]byte }

func class(n int) int { return max(bits.Len(uint(n-1)), minClass) }

// Get returns n bytes with any content; for zero, nil.
func (p *Bytes) Get(n int) []byte {
	if n == 0 {
		return nil
	}
	c := class(n)
	if c > maxClass {
		return make([]byte, n)
	}
	last := len(p.free[c]) - 1
	if last < 0 {
		return make([]byte, n, 1<<c)
	}
	b := p.free[c][last]
	p.free[c][last] = nil
	p.free[c] = p.free[c][:last]
	return b[:n]
}

// Clone returns a pooled copy of b.
func (p *Bytes) Clone(b []byte) []byte {
	c := p.Get(len(b))
	cpu.CopyShared(c, b)
	return c
}

// Put takes back what Get or Clone returned.
func (p *Bytes) Put(b []byte) {
	if c := class(cap(b)); c <= maxClass && len(p.free[c])<<c < bytesInClass {
		p.free[c] = append(p.free[c], b)
	}
}
