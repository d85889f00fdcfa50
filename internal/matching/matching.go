// Package matching is the contract between pml and what matches messages for it: a
// [Transport] delivers a message to the receive whose bits match. It obeys the rules
// of package mtl. An upcall may not Post, with one exception: when [Handler.Matched] answers a
// Post without [Consume], it may take that envelope by a Post with Consume alone.
package matching

import "github.com/weft-hpc/weft/mtl"

// Transport matches envelopes to receives. Envelopes from one peer are matched
// in the order sent, each to the oldest receive that fits. A receive takes the
// oldest envelope that fits. Control packets bypass matching. They keep their order among themselves,
// but not relative to envelopes.
type Transport interface {
	mtl.Endpoint
	// Start is called once, when every rank's address can be looked up.
	Start(Handler)
	// Connect is as [mtl.Link.Connect], but the peer may be this rank.
	Connect(to mtl.Peer) Route
	// Post looks for an envelope. It is answered by exactly one Matched or
	// Missed, before it returns or from a later Poll.
	Post(m Match, mode Mode, id mtl.ID) Ticket
	// Unlink withdraws a Post with [WaitForMatch] that has no answer yet. The answer,
	// now or later, is Missed, unless an envelope matched first.
	Unlink(Ticket)
	// Unmatched yields the envelopes that wait for a receive, oldest first.
	Unmatched(yield func(from mtl.Peer, e Envelope) bool)
	// Publisher returns nil if no peer can put and get by RDMA.
	Publisher() mtl.Publisher
}

// Route is a transport's way to one peer. Its methods are as those of [mtl.Conn].
type Route interface {
	// Name is that of the link in use.
	Name() string
	// Limits.Packet, 128 or more, is the most that either Reserve takes.
	Limits() mtl.Limits
	// Remote returns nil if the peer's memory cannot be read.
	Remote() mtl.Remote
	// Accessor returns nil unless the peer is another rank, and this one can reach what that
	// has published through its [Transport.Publisher].
	Accessor() mtl.Accessor
	// Copier returns nil if there is no better way than copy to fill reserved room.
	Copier() Copier
	// ReserveEnvelope returns room for the n bytes, maybe none, that travel
	// with e, or false.
	ReserveEnvelope(e Envelope, n int) ([]byte, bool)
	// ReserveControl returns room for what arrives as [mtl.Sink.Packet], or nil.
	ReserveControl(n int) []byte
	Commit(more bool)
	// Injector returns a shorter way to send a whole message of some kind, whose envelope has
	// no SendID. Inject(headerWord, bits, message, more) then does what ReserveEnvelope, a copy and
	// Commit would.
	Injector(kind uint8) (i Injector, headerWord uint64)
	// Extract is a receive with no Post and no upcall, for a message that was injected with
	// this kind and these bits. If nothing has come from the peer it looks again, so many
	// times in all. It returns the message's length, or -1 if it has taken nothing. It may
	// always return -1, and must if a Post would have had another answer or buf is too short.
	Extract(kind uint8, bits uint64, buf []byte, looks int) int
	// Withdraw deletes the unmatched envelope that came from the peer with this
	// SendID, and reports whether it did.
	Withdraw(send mtl.ID) bool
	Drop(why error)
}

// Handler takes a transport's upcalls. Envelopes that had arrived from a peer
// can still be matched after its loss.
type Handler interface {
	mtl.Sink
	// Matched answers a Post with an envelope and the bytes that came with it.
	// Without [Consume], p may be left out.
	Matched(id mtl.ID, from mtl.Peer, e Envelope, p []byte)
	// Missed answers a Post that found nothing, or was unlinked.
	Missed(id mtl.ID)
}

// Envelope heads a message. A transport reads Bits and SendID, and carries the rest.
type Envelope struct {
	Bits   uint64 // what is matched
	Len    int64  // of the whole message
	SendID mtl.ID // the sender's operation, or zero
	Kind   uint8  // the sender's protocol
}

// AnyPeer in a [Match] fits every peer.
const AnyPeer mtl.Peer = -1

// Match fits the envelopes from Peer that equal Bits wherever Ignore is zero.
type Match struct {
	Bits, Ignore uint64
	Peer         mtl.Peer
}

// Fits reports whether m fits an envelope.
func (m Match) Fits(from mtl.Peer, bits uint64) bool {
	return (m.Bits^bits)&^m.Ignore == 0 && (m.Peer == from || m.Peer == AnyPeer)
}

// Mode is a set of flags for [Transport.Post]. With none, Post is a probe that
// does not wait; with both, a receive.
type Mode uint8

const (
	// WaitForMatch keeps the Post until an envelope fits or it is unlinked.
	WaitForMatch Mode = 1 << iota
	// Consume takes the envelope. Without it, a Post sees only envelopes that
	// no consuming Post took, and leaves them.
	Consume

	// Receive is the mode of an ordinary receive.
	Receive = WaitForMatch | Consume
)

// Ticket names a Post until it is answered.
type Ticket uint64

// Injector is implemented by an [mtl.Conn] that can send a short message in one call, which
// costs less than Reserve and Commit.
type Injector interface {
	// Inject sends one packet that holds first and second, as little-endian words, and
	// then body, which is at most Limits.Packet-16 bytes and may be empty. It has the
	// effect of Reserve, a copy and Commit(more), and reports false where Reserve
	// would return nil. It does not keep body.
	Inject(first, second uint64, body []byte, more bool) bool
}

// Copier is implemented by an [mtl.Conn] that has a faster way than copy to fill its packets.
type Copier interface {
	// Copy is copy(room, src), where room is a part of what Reserve has just returned, and
	// is as long as src. It may be called between Reserve and Commit.
	Copy(room, src []byte)
}

// Extractor is implemented by an [mtl.Conn] that can hand over a short packet with no Poll.
type Extractor interface {
	// Extract is the reverse of [Injector.Inject]. It takes the peer's next packet if that
	// starts with these two words and the rest fits in body, and returns the length of the
	// rest. Otherwise it returns -1. While no packet has come it looks again, so many times in all.
	Extract(first, second uint64, body []byte, looks int) int
}

// ReservingInjector is [Route.Injector] for a route that has no shorter way.
func ReservingInjector(r Route, kind uint8) (i Injector, headerWord uint64) {
	return reservingInjector{r}, uint64(kind)
}

type reservingInjector struct{ Route }

func (r reservingInjector) Inject(kind, bits uint64, message []byte, more bool) bool {
	room, ok := r.ReserveEnvelope(Envelope{Bits: bits, Len: int64(len(message)), Kind: uint8(kind)}, len(message))
	if ok {
		copy(room, message)
		r.Commit(more)
	}
	return ok
}
