package mesh

// MaxOffer is the most bytes that [Port.Offer] may return.
const MaxOffer = 1024

// Port is a device's end of the connection to one peer: a queue pair, or an entry in an
// address vector. At most one is made for a peer, however the two ranks' first
// uses cross.
//
// A Port is made, and Offer and Join are called, on a goroutine that runs beside
// the link's calls; they may block briefly. The other methods are called inside
// the link's own calls. The peer sends nothing until Attach has returned here.
type Port interface {
	// Offer returns what the peer's Join needs to reach this port.
	Offer() []byte
	// Join takes the peer's offer, which it must check. It may keep the slice.
	Join(offer []byte) error
	// Attach hands the joined port to the link, from [Mesh.Poll].
	Attach(*Conn) error

	// Frame lends an empty buffer of at least Limits.Packet + [Overhead] bytes, or
	// returns nil if there is no room. It is not called again before Send.
	Frame() []byte
	// Send takes back the lent buffer, cut to the bytes to send. It cannot refuse:
	// it queues, or calls [Conn.Fail]. Frames may arrive out of order, by fewer than
	// [ReorderWindow] places.
	Send(frame []byte)

	// Detach starts to cut a lost peer off, and reports whether it can touch no
	// more memory here. If Attach succeeded, each [Mesh.Poll] calls it until it reports true.
	Detach() bool
	// Close frees the port, with its keys, its reads and a frame still lent. It is
	// called once for every port: after Detach, in its place if the port was never
	// attached, or from [Mesh.Close].
	Close()
}

// LossyPort is implemented by a [Port] whose device may lose a frame, or never end a read,
// without saying so. The mesh then finds that out by itself, and loses the peer.
type LossyPort interface {
	// Sending reports whether the device has yet to finish with something for the peer.
	Sending() bool
	// Reads reports whether any reads of the peer's memory are pending, and how many
	// have ended. Long ones must count in pieces of at most [MaxRead] bytes.
	Reads() (pending bool, ended uint32)
}

// MaxRead is the most that a [LossyPort] reads with no sign of progress.
const MaxRead = 8 << 20

// ReceiveDepth returns how many frames a rank of a job of size ranks keeps posted for all its peers
// together. A sender that finds none waits for most of a millisecond, so the number grows with the
// job, until its memory would matter. Like least, it is a multiple of 64.
func ReceiveDepth(size, least int) int {
	const perPeer, most = 4, 1024
	return min(max(least, (perPeer*size+63)&^63), most)
}
