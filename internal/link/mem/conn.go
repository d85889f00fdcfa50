package mem

import (
	"slices"
	"sync/atomic"

	"github.com/weft-hpc/weft/mtl"
)

const (
	maxPacket      = 16 << 10
	window         = 128 << 10 // bytes on their way to one peer
	packetOverhead = 64        // what a packet takes of the window beyond its bytes
)

type conn struct {
	link    *link
	to      mtl.Peer
	box     *mailbox
	lost    bool
	used    atomic.Int64 // of the window
	refused atomic.Bool  // the sender waits for room
}

func (c *conn) Limits() mtl.Limits {
	return mtl.Limits{Packet: maxPacket, Eager: 64 << 10, Read: 32 << 10}
}

func (c *conn) Reserve(n int) []byte {
	if c.lost {
		return nil
	}
	if c.used.Load() >= window {
		// Ask to be told, then look again: the room may have come just now.
		c.refused.Store(true)
		if c.used.Load() >= window {
			return nil
		}
	}
	c.link.reserved = slices.Grow(c.link.reserved[:0], n)[:n]
	return c.link.reserved
}

func (c *conn) Commit(bool) {
	packet := c.link.reserved
	c.used.Add(int64(len(packet) + packetOverhead))
	c.box.post(delivery{from: c.link.self, conn: c, size: len(packet)}, packet)
}

// free is called by the receiver for each packet that it has taken.
func (c *conn) free(size int) {
	if c.used.Add(-int64(size+packetOverhead)) < window && c.refused.Swap(false) {
		c.link.box.wake()
	}
}

func (c *conn) Drop(why error) {
	if _, lost := c.link.lostPeers[c.to]; lost {
		return
	}
	c.link.lostPeers[c.to], c.lost = false, true
	c.link.box.post(delivery{from: c.to, lost: why}, nil)
	c.box.post(delivery{from: c.link.self, lost: errDropped}, nil)
}
