package pml

import (
	"context"
	"time"

	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/mtl"
)

// Operations on windows need no matching and no call by their target, so they travel as control
// packets. The engine carries those, and leaves their meaning to a layer above.

// OneSided is the layer that serves a rank's windows. The engine calls it under its lock.
// Ranks are those of the world.
type OneSided interface {
	// Packet takes what a peer wrote after [Channel.Reserve]. An error drops that peer.
	Packet(from int, payload []byte) error
	// Done ends a transfer of an [mtl.Accessor], whose id came from [TransferID].
	Done(id mtl.ID, err error)
	// Lost is the last word about a peer.
	Lost(rank int, err error)
	// Revoked says that some communicator has just been revoked.
	Revoked()
	// Retry and Review are as in [progress.Client].
	Retry() int
	Review(now time.Time) (again bool)
	// Waits yields an entry for each call that is blocked.
	Waits(yield func(hang.Entry) bool)
	// Quiesce comes first in Close. It completes what this rank has started and releases its locks, as
	// peers may be waiting for those. Later calls get the refusal. It releases the lock meanwhile.
	Quiesce(ctx context.Context, refusal error)
	// Stop says that the transport is closed.
	Stop(err error)
}

// oneSidedState is the engine's knowledge of its [OneSided] layer.
type oneSidedState struct {
	oneSided           OneSided // It is nil until the rank makes its first window.
	oneSidedBacklogged bool
}

// TransferID returns an id that no operation of the engine has, as their serial numbers are odd.
func TransferID(index uint32) mtl.ID { return 2<<32 | mtl.ID(index) }

func isTransferID(id mtl.ID) bool { return id>>32 == 2 }

// Port is an engine as its [OneSided] layer sees it. All methods but Driver need the driver's lock.
type Port Engine

// Port returns the port of c's engine.
func (c *Comm) Port() *Port { return (*Port)(c.engine) }

// Driver returns what holds the engine's lock, and makes its progress.
func (p *Port) Driver() *progress.Driver { return &p.driver }

// Layer returns the engine's one [OneSided] layer, which the first call makes.
func (p *Port) Layer(create func() OneSided) OneSided {
	if p.oneSided == nil {
		p.oneSided = create()
	}
	return p.oneSided
}

// Refusal returns an error if Close has been called, after which no operation may start.
func (p *Port) Refusal() error {
	if p.closing {
		return errClosed
	}
	return nil
}

// Revocation is [Comm.Revocation] for a caller that has the lock.
func (*Port) Revocation(c *Comm) error { return c.revocation() }

// SetBacklogged says whether [OneSided.Retry] has work.
func (p *Port) SetBacklogged(on bool) {
	p.oneSidedBacklogged = on
	(*Engine)(p).updateBacklogged()
}

// PeerTimeout is how long a peer may be unreachable before it is lost.
func (p *Port) PeerTimeout() time.Duration { return p.cfg.Settings.PeerTimeout }

// PeerError returns the error for a rank that is known or said to be lost.
func (p *Port) PeerError(rank int, why error) error { return p.cfg.PeerError(rank, why) }

// Publisher returns what opens memory to the transfers of peers, or nil.
func (p *Port) Publisher() mtl.Publisher { return p.transport.Publisher() }

// Channel returns the way to a rank, and connects to it if this is the first contact. It must
// not be called after [OneSided.Stop].
func (p *Port) Channel(rank int) *Channel { return (*Channel)((*Engine)(p).peer(rank)) }

// Channel is the way to one peer for packets of the [OneSided] layer. They keep their order.
type Channel peer

// MinChannelPayload is the least that [Channel.MaxPayload] returns.
const MinChannelPayload = 128 - controlSize

// MaxPayload returns the most that Reserve takes.
func (c *Channel) MaxPayload() int { return max(c.maxPayload, MinChannelPayload) }

// Reserve returns room for n bytes, or nil if there is none. Commit must follow.
func (c *Channel) Reserve(n int) []byte {
	packet := c.route.ReserveControl(controlSize + n)
	if packet == nil {
		return nil
	}
	(&control{kind: oneSided}).encode(packet)
	return packet[controlSize:]
}

// Pack fills a part of the reserved room with the bytes of data from offset on.
func (c *Channel) Pack(room []byte, data datatype.Buffer, offset int) {
	(*peer)(c).pack(room, data, offset)
}

// Commit sends the reserved packet.
func (c *Channel) Commit() { c.route.Commit(false) }

// Accessor returns what reaches the peer's published memory, or nil, and the shortest
// transfer for which that beats packets.
func (c *Channel) Accessor() (a mtl.Accessor, minSize int) { return c.route.Accessor(), c.minRead }

// CountTransfer adds a transfer of the Accessor to the rank's statistics.
func (c *Channel) CountTransfer(size int) { c.sent[byRead].add(size) }

// Lost returns the error for the peer's loss, or nil.
func (c *Channel) Lost() error { return c.lost }

// HasLeft reports whether the peer is lost, or has been in Close for so long that a wait for
// something that it has yet to start should end.
func (c *Channel) HasLeft(now time.Time) bool { return (*peer)(c).hasLeft(now) }

func (p *peer) onOneSided(payload []byte) bool {
	layer := p.engine.oneSided
	if layer == nil {
		return false
	}
	if err := layer.Packet(p.rank, payload); err != nil {
		p.route.Drop(err)
	}
	return true
}
