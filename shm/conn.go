package shm

import (
	"encoding/binary"

	"github.com/weft-hpc/weft/mtl"
)

// conn is the pair of segments shared with one peer. Each rank makes the one that
// it writes, so there is nothing to agree on when both begin at once.
type conn struct {
	link *link
	peer mtl.Peer
	out  *writer // nil until it is open, and once the peer is given up
	in   *reader

	why     error   // This is set once the peer is being given up.
	dropped bool    // Its packets no longer count.
	oldOut  *writer // This is out, from then until it is unmapped.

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

// Copy implements [mtl.Copier].
func (c *conn) Copy(room, src []byte) { c.out.stores.Copy(room, src) }

// Inject implements [mtl.Injector].
func (c *conn) Inject(first, second uint64, body []byte, more bool) bool {
	w, n := c.out, wordsSize+len(body)
	if w == nil {
		return false
	}
	if more && c.link.sentSincePoll < streamAfter && n <= maxExchanged && c.in != nil {
		c.in.prefetchSlots(streamAfter * inlineSlots(n)) // A few nonblocking sends are often one half of an exchange.
	}
	if n > firstLine || !w.hasSlots() {
		return w.injectLong(first, second, body, more)
	}
	packet := w.reserveInline(n)
	putWords(packet, first, second)
	copy(packet[wordsSize:], body)
	w.publish(more)
	return true
}

// injectLong writes a packet's first cache line last. If the packet is inline the reader is
// polling that line, and would take it back between two visits.
func (w *writer) injectLong(first, second uint64, body []byte, more bool) bool {
	packet := w.reserve(wordsSize + len(body))
	if packet == nil {
		return false
	}
	head := min(len(packet), firstLine)
	w.stores.Copy(packet[head:], body[head-wordsSize:])
	putWords(packet, first, second)
	copy(packet[wordsSize:head], body)
	w.publish(more)
	return true
}

const wordsSize = 16

func putWords(packet []byte, first, second uint64) {
	words := (*[wordsSize]byte)(packet)
	binary.LittleEndian.PutUint64(words[:], first)
	binary.LittleEndian.PutUint64(words[8:], second)
}

func (c *conn) Drop(why error) {
	c.dropped = true
	c.startEnd(why)
	c.link.sink.Wake()
}

// startEnd gives the peer up. Poll finishes that and reports the loss, outside any upcall.
func (c *conn) startEnd(why error) {
	if c.why != nil {
		return
	}
	c.why = why
	if c.out != nil {
		c.out.writerGone.Store(1)
		c.out.fenceAndRing() // Flush may come only after the segment is unmapped.
	}
	c.oldOut, c.out = c.out, nil
	c.link.ending = append(c.link.ending, c)
}

// ended reports whether the peer's packets are all delivered, and it can no longer
// be writing into a receive's buffer.
func (c *conn) ended() bool {
	return (c.dropped || c.in == nil || !c.in.hasPacket()) && c.abandonCopy()
}

func (c *conn) release() {
	c.dropped = true
	c.revokeAll()
	c.forgetCopies()
	if c.oldOut != nil {
		c.oldOut.doorbell.close()
		c.oldOut.unmap()
	}
	if c.in != nil {
		c.in.doorbell.close()
		c.in.unmap()
	}
	c.oldOut, c.in = nil, nil
}
