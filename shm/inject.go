package shm

import (
	"encoding/binary"
)

// Inject implements matching.Injector.
func (c *conn) Inject(first, second uint64, body []byte, more bool) bool {
	w, n := c.out, wordsSize+len(body)
	if w == nil {
		return false
	}
	if more && c.link.sentSincePoll < burstAfter && n <= maxReplyPrefetch && c.in != nil {
		c.in.prefetchSlots(burstAfter * inlineSlots(n)) // A few nonblocking sends are often one half of an exchange.
	}
	if n > firstLine || !w.hasSlots() || w.looksLikeFlag(w.slotsUsed+1) {
		return w.injectSlow(first, second, body, more)
	}
	packet := w.reserveInline(n)
	putWords(packet, first, second)
	copy(packet[wordsSize:], body)
	w.setFlag(1, more)
	return true
}

// injectSlow writes a packet's first cache line last. If the packet is inline the reader is
// polling that line, and would pull it back to its own core between two writes to it.
func (w *writer) injectSlow(first, second uint64, body []byte, more bool) bool {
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
