package portals

import (
	"fmt"

	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// Bound is what one peer may leave unmatched. The zero Bound sets no limit.
type Bound struct{ Messages, Bytes int }

// usage is what one peer has left unmatched.
type usage struct{ messages, bytes int }

// Lists holds the posts that wait for an envelope, and the envelopes that wait for a post.
// Its methods are those of [matching.Transport], and each gives its answers before it returns.
type Lists struct {
	// Handler takes the answers.
	Handler matching.Handler
	Bound   Bound

	receives   postedList
	probes     postedList
	unexpected unexpectedList
	held       paged.Table[usage] // by peer
}

// A ticket is a post's number in its list, with this bit set if the post is on the list of probes.
const probeTicket = 1 << 63

// Post searches the unexpected messages, and then adds the post to its list if it is to stay.
func (l *Lists) Post(m matching.Match, mode matching.Mode, id mtl.ID) matching.Ticket {
	if mode == matching.Receive && l.unexpected.arrivals.Empty() && l.receives.hasRoom() {
		return l.receives.add(m, id) // This is all that searchOrAdd would do.
	}
	return l.searchOrAdd(m, mode, id)
}

// empty reports whether no receive waits for an envelope, and no envelope for a receive.
func (l *Lists) empty() bool { return l.unexpected.arrivals.Empty() && l.receives.empty() }

func (l *Lists) searchOrAdd(m matching.Match, mode matching.Mode, id mtl.ID) matching.Ticket {
	switch {
	case !l.unexpected.arrivals.Empty() && l.search(m, mode, id):
		return 0
	case mode&matching.WaitForMatch == 0:
		l.Handler.Missed(id)
		return 0
	case mode&matching.Consume == 0:
		l.probes.makeRoom()
		return l.probes.add(m, id) | probeTicket
	}
	l.receives.makeRoom()
	return l.receives.add(m, id)
}

// search answers a post with the oldest unexpected message that fits, if there is one.
func (l *Lists) search(m matching.Match, mode matching.Mode, id mtl.ID) bool {
	c := classOf(m)
	found := l.unexpected.oldest(c, c.key(m.Peer, m.Bits))
	if found == nil {
		return false
	}
	if mode&matching.Consume == 0 {
		l.Handler.Matched(id, found.from, found.envelope, nil)
		return true
	}
	l.takeUnexpected(found)
	l.Handler.Matched(id, found.from, found.envelope, found.payload)
	l.unexpected.recycle(found)
	return true
}

func (l *Lists) takeUnexpected(m *message) {
	l.unexpected.remove(m)
	held := l.held.Get(int(m.from))
	held.messages--
	held.bytes -= len(m.payload)
}

// Unlink cancels a post, and answers it with Missed.
func (l *Lists) Unlink(ticket matching.Ticket) { l.Handler.Missed(l.RemovePost(ticket)) }

// RemovePost cancels a post with no answer, and returns its id.
func (l *Lists) RemovePost(ticket matching.Ticket) mtl.ID {
	if ticket&probeTicket != 0 {
		return l.probes.unlink(ticket &^ probeTicket)
	}
	return l.receives.unlink(ticket)
}

// Arrive gives an envelope to the oldest receive that fits, or else keeps a copy of it. It
// returns an error, for which the caller drops the peer, if that would exceed the bound.
func (l *Lists) Arrive(from mtl.Peer, e matching.Envelope, payload []byte) error {
	if id := l.receives.take(from, e.Bits); id != 0 {
		l.Handler.Matched(id, from, e, payload)
		return nil
	}
	if err := l.hold(from, len(payload)); err != nil {
		return err
	}
	// The answer to a probe may take the message, and later probes must then go on waiting.
	for m := l.unexpected.add(from, e, payload); m.waiting(); {
		id := l.probes.take(from, e.Bits)
		if id == 0 {
			break
		}
		l.Handler.Matched(id, from, e, nil)
	}
	return nil
}

// hold counts one more unexpected message from a peer.
func (l *Lists) hold(from mtl.Peer, bytes int) error {
	held := l.held.Get(int(from))
	if held == nil {
		held = new(usage)
		l.held.Add(int(from), held)
	}
	if b := l.Bound; b != (Bound{}) && (held.messages >= b.Messages || held.bytes+bytes > b.Bytes) {
		return fmt.Errorf("it sent past its allowance of %d unmatched messages and %d bytes", b.Messages, b.Bytes)
	}
	held.messages++
	held.bytes += bytes
	return nil
}

// RemoveUnexpected deletes the unexpected message that a peer sent with some id, and reports whether there was one.
func (l *Lists) RemoveUnexpected(from mtl.Peer, send mtl.ID) bool {
	m := l.unexpected.oldest(class{bySend: true}, key{uint64(send), from})
	if m == nil {
		return false
	}
	l.takeUnexpected(m)
	l.unexpected.recycle(m)
	return true
}

// Unmatched yields the unexpected messages, oldest first.
func (l *Lists) Unmatched(yield func(mtl.Peer, matching.Envelope) bool) {
	l.unexpected.arrivals.All(func(m *message) bool { return yield(m.from, m.envelope) })
}
