package mtl

// Link carries packets between ranks, reliably and in order for each pair. It
// knows nothing of tags or communicators. Its memory follows the peers in use.
type Link interface {
	Endpoint
	// Start is called once, when every rank's address can be looked up.
	Start(Sink)
	// Connect returns the way to a peer other than this rank, and starts to
	// open it. From then on the peer's death is reported. It is called at most
	// once for a peer, maybe while the peer does the same, or after its loss.
	Connect(to Peer) Conn
}

// Conn is a link's way to one peer. It may also be a [Remote] and an [Accessor].
type Conn interface {
	// Limits never change, and are the same at both ends.
	Limits() Limits
	// Reserve returns room for a packet of n bytes, 1 <= n <= Limits.Packet, to
	// be filled in place. It returns nil while the way is full, not yet open,
	// or lost. Otherwise the next call on the link is this Conn's Commit.
	Reserve(n int) []byte
	// Commit sends the reserved packet. If more is true the packet may be held,
	// to share a frame with later ones, until Commit(false) or Flush.
	Commit(more bool)
	// Drop gives the peer up: no more of its packets are delivered, a later
	// Poll reports it lost for this reason, and it comes to see this rank lost.
	Drop(why error)
}
