package portals

import (
	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// class says which parts of an envelope a search looks at: which bits, and whether the sender.
// Within one class, a search fits an envelope if their keys are equal.
type class struct {
	ignore  uint64
	anyPeer bool
	bySend  bool // The key is the id of the sender's operation, and not the bits. Withdraw uses that.
}

func classOf(m matching.Match) class {
	return class{ignore: m.Ignore, anyPeer: m.Peer == matching.AnyPeer}
}

type key struct {
	bits uint64
	peer mtl.Peer
}

func (c class) key(from mtl.Peer, bits uint64) key {
	if c.anyPeer {
		from = matching.AnyPeer
	}
	return key{bits &^ c.ignore, from}
}

// queue is the entries of one key, oldest first.
type queue[T any] struct {
	list.List[T]
	key   key
	chain *queue[T] // the next in the same bucket
	table *table[T]
}

// place is an entry's position in a table.
type place[T any] struct {
	node  list.Node[T]
	queue *queue[T] // nil if it is in none
}

// table hashes the entries of one class. A Go map here would add 45 ns to a match.
type table[T any] struct {
	class   class
	buckets []*queue[T] // Their number is a power of two.
	shift   uint8       // A hash is shifted by this much to give a bucket.
	queues  int
	spare   pool.Records[queue[T]]
}

func newTable[T any](c class) *table[T] {
	return &table[T]{class: c, buckets: make([]*queue[T], 16), shift: 64 - 4}
}

// find returns where the key's queue is, or would be, linked.
func (t *table[T]) find(k key) **queue[T] {
	const golden, odd = 0x9e3779b97f4a7c15, 0xd6e8feb86659fd93
	at := &t.buckets[(k.bits+uint64(k.peer)*odd)*golden>>(t.shift&63)]
	for *at != nil && (*at).key != k {
		at = &(*at).chain
	}
	return at
}

// oldest returns the first entry with a key, or nil.
func (t *table[T]) oldest(k key) *T {
	if t.queues == 0 {
		return nil
	}
	if q := *t.find(k); q != nil {
		return q.First()
	}
	return nil
}

func (t *table[T]) add(k key, p *place[T], entry *T) {
	if t.queues == len(t.buckets) {
		t.resize(t.shift - 1)
	}
	at := t.find(k)
	if *at == nil {
		q := t.spare.Get()
		q.key, q.chain, q.table = k, nil, t
		*at = q
		t.queues++
	}
	p.queue = *at
	p.queue.Push(&p.node, entry)
}

// leave takes the entry out of its table.
func (p *place[T]) leave() {
	q := p.queue
	p.queue = nil
	if q.Remove(&p.node); q.Empty() {
		t := q.table
		*t.find(q.key) = q.chain
		t.queues--
		t.spare.Put(q)
		if len(t.buckets) > pool.MaxRecords && t.queues < len(t.buckets)/8 {
			t.resize(t.shift + 1)
		}
	}
}

func (t *table[T]) resize(shift uint8) {
	old := t.buckets
	t.buckets, t.shift = make([]*queue[T], 1<<(64-shift)), shift
	for _, q := range old {
		for q != nil {
			next := q.chain
			q.chain = nil
			*t.find(q.key) = q
			q = next
		}
	}
}
