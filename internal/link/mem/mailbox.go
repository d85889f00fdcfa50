package mem

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/mtl"
)

// delivery is a packet, or the notice that its sender is lost.
type delivery struct {
	from mtl.Peer
	conn *conn
	size int
	lost error
}

// batch is some deliveries, and the bytes of their packets end to end.
type batch struct {
	deliveries []delivery
	data       []byte
}

// mailbox is all that other ranks touch of one rank.
type mailbox struct {
	pending atomic.Bool // This lets an idle Poll skip the lock.

	mu       sync.Mutex
	batch    batch
	sleeper  mtl.Sink              // It is to be woken by the next delivery, if it is not nil.
	contacts map[mtl.Peer]*mailbox // They must hear of this rank's end. The map is nil after it.
	exposed  map[uint64]exposure
	lastKey  uint64
}

// addContact records a contact, and reports false if the mailbox is closed.
func (b *mailbox) addContact(peer mtl.Peer, theirs *mailbox) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.contacts != nil {
		b.contacts[peer] = theirs
	}
	return b.contacts != nil
}

// close ends all access to the rank's memory and returns its contacts.
func (b *mailbox) close() map[mtl.Peer]*mailbox {
	b.mu.Lock()
	defer b.mu.Unlock()
	contacts := b.contacts
	b.contacts, b.sleeper = nil, nil
	clear(b.exposed)
	return contacts
}

func (b *mailbox) post(l delivery, packet []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.batch.deliveries = append(b.batch.deliveries, l)
	b.batch.data = append(b.batch.data, packet...)
	b.wakeLocked()
}

func (b *mailbox) wake() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.wakeLocked()
}

func (b *mailbox) wakeLocked() {
	b.pending.Store(true)
	if b.sleeper != nil {
		b.sleeper.Wake()
		b.sleeper = nil
	}
}

func (b *mailbox) setSleeper(sink mtl.Sink) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sleeper = sink
}

// takeBatch takes all that has come, and leaves the empty batch in its place.
func (b *mailbox) takeBatch(empty batch) batch {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.batch
	b.batch = empty
	b.pending.Store(false)
	return m
}
