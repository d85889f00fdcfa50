// Package mtl is the contract between weft's messaging rules and the things that
// move bytes. A [Link] carries packets to peers, reliably and in order, by these rules:
//
//   - The caller serialises every call, and no call blocks. "No room" is a
//     result; the caller tries again after a later Poll. Work that must block,
//     such as connecting, runs on the implementation's own goroutines.
//   - Upcalls are made inside such a call, [Sink.Wake] alone excepted. An upcall
//     may use any method but Poll, Arm and Close. A slice that it is given
//     is valid until it returns.
//   - Every failure of a peer, or of the way to it, is one [Sink.Lost].
//   - Nothing that comes from a peer is trusted.
//
// The interfaces never gain methods. They grow by optional interfaces, such as
// [Remote], and by struct fields whose zero value keeps the old meaning.
package mtl

import (
	"log/slog"
	"time"
)

// Peer is a rank of the whole job.
type Peer int32

// ID names an operation of the caller's. It is opaque below, and never zero.
type ID uint64

// Config is what a link is told about its job when it is opened.
type Config struct {
	Self Peer
	Size int
	// Neighbors is the number of ranks on this host, Self included. When it
	// equals Size, nothing may listen beyond loopback.
	Neighbors int
	// Lookup returns what [Endpoint.Address] gave on a peer. It may block and
	// is safe from any goroutine. It works from Start on, and only the job's
	// members can call it, so an address may hold a secret.
	Lookup func(Peer) ([]byte, error)
	// Timeout is how long a peer's host may be unreachable before it is lost.
	Timeout time.Duration
	// Log takes the rare warning that is no error.
	Log *slog.Logger
}

// Endpoint is one rank's end of a link, and its progress.
type Endpoint interface {
	// Name says what carries the bytes, as "shm" or "fabric:tcp". It is the
	// same on all ranks that can reach each other.
	Name() string
	// Address is what peers need to reach this rank, in at most 160 bytes. It
	// is known before Start, and from then on peers may begin to connect.
	Address() []byte
	// Poll does a bounded amount of work, makes the upcalls that are due, and
	// returns zero only if nothing moved. It ends the effect of Arm.
	Poll() int
	// Flush lets go of the packets held by Commit(true).
	Flush()
	// Arm is called after Flush and a Poll that found nothing, when the caller
	// would like to sleep.
	Arm() Rest
	// Close frees everything, goroutines included, and makes no upcall. Peers
	// in contact see this rank as lost; packets still on their way may be too.
	// It alone may block, briefly.
	Close() error
}

// Rest is the answer to [Endpoint.Arm]. Greater values allow deeper sleep.
type Rest int

const (
	// Busy means that there is work: poll again.
	Busy Rest = iota
	// Nap means that work may come unannounced: poll on a timer.
	Nap
	// Sleep promises a [Sink.Wake] as soon as Poll has work, or a Reserve that
	// was refused would succeed.
	Sleep
)

// Sink takes a link's upcalls. All but Wake are made from Poll only.
type Sink interface {
	// Packet delivers the peer's next packet, whether or not Connect was called.
	Packet(from Peer, p []byte)
	// Done ends a [Remote.Read], or a transfer of an [Accessor]. After an error the
	// peer may still be well, and the caller moves the data another way.
	Done(id ID, err error)
	// Lost is the last word about a peer. It follows the packets that had
	// arrived, and comes once the peer can touch no memory here but what is published.
	// It ends the transfers with the peer, with no Done, and revokes what was exposed to it.
	Lost(peer Peer, why error)
	// Wake asks for a Poll. It is safe from any goroutine at any time, never
	// blocks, and may be spurious.
	Wake()
}

// Limits are the sizes, in bytes, that suit the way to one peer.
type Limits struct {
	// Packet is the most that can be reserved at once: 256 or more from a link.
	Packet int
	// Eager is the longest message worth sending before its receive is known.
	Eager int
	// Read is the shortest message for which [Remote] beats packets.
	Read int
	// Overhead is the memory that an unmatched message holds at the receiver
	// beyond its payload, if that is more than a small header.
	Overhead int
	// Rivals says that the two ways to move a long message compete: packets may beat
	// [Remote] at any length, depending on circumstances,
	// so that the caller does well to time both.
	Rivals bool
}

// Key stands for memory that a rank has exposed, published or shared.
type Key [4]uint64

// Remote is implemented by a [Conn] that can read its peer's memory. An error
// from it is no fault of the peer's: the caller sends packets instead.
type Remote interface {
	// Expose pins b, which is not empty and may be read-only memory, and lets
	// the peer read it until Revoke or Lost.
	Expose(b []byte) (Key, error)
	// Revoke ends an exposure that the peer no longer reads. The link may keep b pinned and
	// readable for a while longer, in case it is exposed again.
	Revoke(Key)
	// Read fills dst, which is not empty, from the start of the buffer that the
	// peer exposed. It queues when there is no room. Unless it returns an
	// error, dst is pinned and lent until [Sink.Done] or [Sink.Lost].
	Read(dst []byte, k Key, id ID) error
}

// Registrar is implemented by an [Endpoint] for which exposing memory is costly.
type Registrar interface {
	// Register prepares b, which lies outside Go's heap and stays mapped, so
	// that Expose and Read of any part of it register nothing until Close.
	Register(b []byte) error
}
