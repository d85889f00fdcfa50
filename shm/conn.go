package shm

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/mtl"
)

// conn is the pair of segments shared with one peer. Each rank makes the one that
// it writes, so there is nothing to settle when both begin at once.
type conn struct {
	link *link
	peer mtl.Peer
	out  *writer // nil until it is open, and once the peer is given up
	in   *reader

	why     error // it is being given up, or has been
	deaf    bool  // and its packets no longer count
	retired *writer

	exposures
	copies
}

func (c *conn) Limits() mtl.Limits { return c.link.limits }

func (c *conn) Reserve(n int) []byte {
	if c.out == nil {
		return nil
	}
	return c.out.reserve(n)
}

func (c *conn) Commit(more bool) { c.out.publish(more) }

// Inject sends two words and a body as one packet.
func (c *conn) Inject(first, second uint64, body []byte, more bool) bool {
	w, n := c.out, 16+len(body)
	if w == nil {
		return false
	}
	packet := w.reserveInline(n)
	if packet == nil {
		if packet = w.reserve(n); packet == nil {
			return false
		}
	}
	words := (*[16]byte)(packet)
	binary.LittleEndian.PutUint64(words[:], first)
	binary.LittleEndian.PutUint64(words[8:], second)
	copy(packet[16:], body)
	w.publish(more)
	return true
}

func (c *conn) Drop(why error) {
	c.deaf = true
	c.giveUp(why)
	c.link.sink.Wake()
}

// giveUp starts the end. Poll finishes it, outside any upcall.
func (c *conn) giveUp(why error) {
	if c.why != nil {
		return
	}
	c.why = why
	if c.out != nil {
		c.out.writerGone.Store(1)
		c.out.settle() // as Flush may come after it is unmapped
	}
	c.retired, c.out = c.out, nil
	c.link.ending = append(c.link.ending, c)
}

// ended reports whether the peer's packets are all delivered, and it can no longer
// be writing into a receive's buffer.
func (c *conn) ended() bool {
	return (c.deaf || c.in == nil || !c.in.hasPacket()) && c.abandonCopy()
}

func (c *conn) release() {
	c.deaf = true
	c.revokeAll()
	c.forgetCopies()
	if c.retired != nil {
		c.retired.wire.close()
		c.retired.unmap()
	}
	if c.in != nil {
		c.in.wire.close()
		c.in.unmap()
	}
	c.retired, c.in = nil, nil
}
