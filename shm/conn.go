package shm

import (
	"github.com/weft-hpc/weft/mtl"
)

// conn is the pair of segments shared with one peer. Each rank makes the one that
// it writes, so there is nothing to agree on when both begin at once.
type conn struct {
	link *link
	peer mtl.Peer
	out  *writer // nil until it is open, and once the peer is given up
	in   *reader

	endReason error   // This is set once the peer is being given up.
	dropped   bool    // Its packets no longer count.
	oldOut    *writer // This keeps the writer after startEnd, until release unmaps it.

	exposures
	remoteReads
}

func (c *conn) Limits() mtl.Limits { return c.link.limits }

func (c *conn) Reserve(n int) []byte {
	if c.out == nil {
		return nil
	}
	return c.out.reserve(n)
}

func (c *conn) Commit(more bool) { c.out.publish(more) }

// Copy implements matching.Copier.
func (c *conn) Copy(room, src []byte) { c.out.stores.Copy(room, src) }
