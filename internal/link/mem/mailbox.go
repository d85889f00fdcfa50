package mem

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/mtl"
)

// letter is a packet, or the news that its sender is lost.
type letter struct {
	from mtl.Peer
	conn *conn
	size int
	lost error
}

// mail is letters, and their packets' bytes end to end.
type mail struct {
	letters []letter
	data    []byte
}

type mailbox struct {
	due atomic.Bool // lets an idle Poll skip the lock

	mu       sync.Mutex
	mail     mail
	sleeper  mtl.Sink
	contacts map[mtl.Peer]*mailbox // who must hear of this rank's end; nil after it
	exposed  map[uint64]exposure
	lastKey  uint64
}

// meet records a contact, and reports false if the mailbox is shut.
func (b *mailbox) meet(peer mtl.Peer, theirs *mailbox) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.contacts != nil {
		b.contacts[peer] = theirs
	}
	return b.contacts != nil
}

// shut ends all access to the rank's memory and returns its contacts.
func (b *mailbox) shut() map[mtl.Peer]*mailbox {
	b.mu.Lock()
	defer b.mu.Unlock()
	contacts := b.contacts
	b.contacts, b.sleeper = nil, nil
	clear(b.exposed)
	return contacts
}

func (b *mailbox) post(l letter, packet []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.mail.letters = append(b.mail.letters, l)
	b.mail.data = append(b.mail.data, packet...)
	b.ringLocked()
}

func (b *mailbox) ring() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ringLocked()
}

func (b *mailbox) ringLocked() {
	b.due.Store(true)
	if b.sleeper != nil {
		b.sleeper.Wake()
		b.sleeper = nil
	}
}

func (b *mailbox) wakeWith(sink mtl.Sink) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.sleeper = sink
}

// collect takes the mail and leaves empty in its place.
func (b *mailbox) collect(empty mail) mail {
	b.mu.Lock()
	defer b.mu.Unlock()
	m := b.mail
	b.mail = empty
	b.due.Store(false)
	return m
}
