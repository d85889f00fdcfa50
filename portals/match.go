package portals

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// A ticket is a post's age, and a bit that says which list it is on.
const probeTicket = 1 << 63

// Post implements [matching.Transport]. It searches the overflow list, then appends.
func (t *transport) Post(m matching.Match, mode matching.Mode, id mtl.ID) matching.Ticket {
	if mode == matching.Stay|matching.Consume && t.unexpected.arrivals.Empty() && t.receives.hasRoom() {
		return t.receives.add(m, id)
	}
	return t.searchOrAdd(m, mode, id)
}

func (t *transport) searchOrAdd(m matching.Match, mode matching.Mode, id mtl.ID) matching.Ticket {
	switch {
	case !t.unexpected.arrivals.Empty() && t.search(m, mode, id):
		return 0
	case mode&matching.Stay == 0:
		t.handler.Missed(id)
		return 0
	case mode&matching.Consume == 0:
		t.probes.makeRoom()
		return t.probes.add(m, id) | probeTicket
	}
	t.receives.makeRoom()
	return t.receives.add(m, id)
}

func (t *transport) search(m matching.Match, mode matching.Mode, id mtl.ID) bool {
	c := classOf(m)
	found := t.unexpected.oldest(c, c.key(m.Peer, m.Bits))
	if found == nil {
		return false
	}
	if mode&matching.Consume == 0 {
		t.handler.Matched(id, found.from, found.envelope, nil)
		return true
	}
	t.take(found)
	t.handler.Matched(id, found.from, found.envelope, found.payload)
	t.unexpected.recycle(found)
	return true
}

func (t *transport) take(m *message) {
	t.unexpected.remove(m)
	r := t.route(m.from)
	r.heldMessages--
	r.heldBytes -= len(m.payload)
}

// Unlink implements [matching.Transport].
func (t *transport) Unlink(ticket matching.Ticket) {
	list := &t.receives
	if ticket&probeTicket != 0 {
		list = &t.probes
	}
	t.handler.Missed(list.unlink(ticket &^ probeTicket))
}

// arrive gives an envelope to the oldest receive that fits, or keeps it.
func (t *transport) arrive(from mtl.Peer, e matching.Envelope, payload []byte) {
	if id := t.receives.take(from, e.Bits); id != 0 {
		t.handler.Matched(id, from, e, payload)
	} else {
		t.keep(from, e, payload)
	}
}

func (t *transport) keep(from mtl.Peer, e matching.Envelope, payload []byte) {
	r := t.route(from)
	if r.heldMessages >= t.bound.Messages || r.heldBytes+len(payload) > t.bound.Bytes {
		r.Drop(fmt.Errorf("it sent past its allowance of %d unmatched messages and %d bytes", t.bound.Messages, t.bound.Bytes))
		return
	}
	r.heldMessages++
	r.heldBytes += len(payload)
	for m := t.unexpected.add(from, e, payload); m.waiting(); {
		id := t.probes.take(from, e.Bits)
		if id == 0 {
			return
		}
		t.handler.Matched(id, from, e, nil)
	}
}

// Withdraw implements [matching.Route].
func (r *route) Withdraw(send mtl.ID) bool {
	t := r.transport
	m := t.unexpected.oldest(class{bySend: true}, key{uint64(send), r.peer})
	if m == nil {
		return false
	}
	t.take(m)
	t.unexpected.recycle(m)
	return true
}

// Unmatched implements [matching.Inspector].
func (t *transport) Unmatched(yield func(mtl.Peer, matching.Envelope) bool) {
	t.unexpected.arrivals.All(func(m *message) bool { return yield(m.from, m.envelope) })
}
