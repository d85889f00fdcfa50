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
	listings *listing
	from     mtl.Peer
}

// waiting reports whether m is still on the overflow list.
func (m *message) waiting() bool { return m.arrival.Owner != nil }

// listing is a message's place in one index.
type listing struct {
	place[message]
	next *listing
}

// index hashes messages for one class, but only those that a search has passed by.
type index struct {
	*table[message]
	unseen *list.Node[message] // the oldest message not hashed here; none after it is
}

func (x *index) keyOf(m *message) key {
	if x.class.bySend {
		return key{uint64(m.envelope.Send), m.from}
	}
	return x.class.key(m.from, m.envelope.Bits)
}

// overflow is the list of unexpected messages. A search looks at each message at
// most once per class, so its cost does not grow with the list.
type overflow struct {
	arrivals list.List[message]
	indexes  []index
	messages pool.Records[message]
	listings pool.Records[listing]
	payloads pool.Bytes
}

func (o *overflow) add(from mtl.Peer, e matching.Envelope, payload []byte) *message {
	m := o.messages.Get()
	m.from, m.envelope, m.payload = from, e, o.payloads.Clone(payload)
	o.arrivals.Push(&m.arrival, m)
	for i := range o.indexes {
		if o.indexes[i].unseen == nil {
			o.indexes[i].unseen = &m.arrival
		}
	}
	return m
}

// oldest returns the first message with a key of class c, or nil.
func (o *overflow) oldest(c class, k key) *message {
	x := o.index(c)
	if m := x.oldest(k); m != nil {
		return m
	}
	for ; x.unseen != nil; x.unseen = x.unseen.Next() {
		m := x.unseen.Owner
		has := x.keyOf(m)
		if has == k {
			return m
		}
		l := o.listings.Get()
		l.next, m.listings = m.listings, l
		x.add(has, &l.place, m)
	}
	return nil
}

func (o *overflow) index(c class) *index {
	for i := range o.indexes {
		if o.indexes[i].class == c {
			return &o.indexes[i]
		}
	}
	o.indexes = append(o.indexes, index{newTable[message](c), o.arrivals.Head()})
	return &o.indexes[len(o.indexes)-1]
}

// remove takes m off the list. It stays readable until it is recycled.
func (o *overflow) remove(m *message) {
	for i := range o.indexes {
		if o.indexes[i].unseen == &m.arrival {
			o.indexes[i].unseen = m.arrival.Next()
		}
	}
	o.arrivals.Remove(&m.arrival)
	for l := m.listings; l != nil; l = m.listings {
		m.listings, l.next = l.next, nil
		l.leave()
		o.listings.Put(l)
	}
}

func (o *overflow) recycle(m *message) {
	o.payloads.Put(m.payload)
	m.payload = nil
	o.messages.Put(m)
}
