package portals

import (
	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/container/pool"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// message is an envelope that no receive has matched, with what came in its packet.
type message struct {
	arrival  list.Node[message]
	envelope matching.Envelope
	payload  []byte
	entries  *indexEntry
	from     mtl.Peer
}

// waiting reports whether m is still on the overflow list.
func (m *message) waiting() bool { return m.arrival.Owner != nil }

// indexEntry is a message's place in one index. A message chains its entries.
type indexEntry struct {
	place[message]
	next *indexEntry
}

// index is a table of the messages for searches of one class. A message enters it only when
// such a search passes it by.
type index struct {
	*table[message]
	unhashed *list.Node[message] // This message, and all that came after it, are not in the table.
}

func (x *index) keyOf(m *message) key {
	if x.class.bySend {
		return key{uint64(m.envelope.SendID), m.from}
	}
	return x.class.key(m.from, m.envelope.Bits)
}

// unexpectedList is the messages that no receive has matched, which Portals calls the overflow list.
// A search looks at each message at most once per class, so its cost does not grow with the list.
type unexpectedList struct {
	arrivals list.List[message]
	indexes  []index
	messages pool.Records[message]
	entries  pool.Records[indexEntry]
	payloads pool.Bytes
}

func (o *unexpectedList) add(from mtl.Peer, e matching.Envelope, payload []byte) *message {
	m := o.messages.Get()
	m.from, m.envelope, m.payload = from, e, o.payloads.Clone(payload)
	o.arrivals.Push(&m.arrival, m)
	for i := range o.indexes {
		if o.indexes[i].unhashed == nil {
			o.indexes[i].unhashed = &m.arrival
		}
	}
	return m
}

// oldest returns the first message with a key of class c, or nil.
func (o *unexpectedList) oldest(c class, k key) *message {
	x := o.index(c)
	if m := x.oldest(k); m != nil {
		return m
	}
	for ; x.unhashed != nil; x.unhashed = x.unhashed.Next() {
		m := x.unhashed.Owner
		has := x.keyOf(m)
		if has == k {
			return m
		}
		l := o.entries.Get()
		l.next, m.entries = m.entries, l
		x.add(has, &l.place, m)
	}
	return nil
}

func (o *unexpectedList) index(c class) *index {
	for i := range o.indexes {
		if o.indexes[i].class == c {
			return &o.indexes[i]
		}
	}
	o.indexes = append(o.indexes, index{newTable[message](c), o.arrivals.Head()})
	return &o.indexes[len(o.indexes)-1]
}

// remove takes m off the list. It stays readable until it is recycled.
func (o *unexpectedList) remove(m *message) {
	for i := range o.indexes {
		if o.indexes[i].unhashed == &m.arrival {
			o.indexes[i].unhashed = m.arrival.Next()
		}
	}
	o.arrivals.Remove(&m.arrival)
	for l := m.entries; l != nil; l = m.entries {
		m.entries, l.next = l.next, nil
		l.leave()
		o.entries.Put(l)
	}
}

func (o *unexpectedList) recycle(m *message) {
	o.payloads.Put(m.payload)
	m.payload = nil
	o.messages.Put(m)
}
