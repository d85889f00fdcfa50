package shm

import "encoding/binary"

// Extract implements matching.Extractor, for packets that lie in the ring of slots.
func (c *conn) Extract(first, second uint64, body []byte, looks int) int {
	r := c.in
	if r == nil || c.dropped || !isInline(wordsSize+len(body)) {
		return -1
	}
	if c.link.sentSincePoll = 0; !r.hasPacket() && !r.awaitPacket(looks) {
		return -1
	}
	s := r.slot(r.slotsUsed)
	n := int(uint32(s.flag)) - wordsSize
	if uint(n) > uint(len(body)) || binary.LittleEndian.Uint64(s.inline[:]) != first || binary.LittleEndian.Uint64(s.inline[8:]) != second {
		return -1
	}
	r.slotsUsed += inlineSlots(wordsSize + n)
	copy(body, s.inline[wordsSize:][:n])
	if r.owesSlots() {
		r.returnRoom()
	}
	return n
}

// awaitPacket looks for a packet so many times more than once, and prefetches meanwhile as Poll does.
func (r *reader) awaitPacket(looks int) bool {
	for prefetch := &r.conn.link.prefetch; looks > 1; looks-- {
		if len(*prefetch) > 0 {
			prefetch.step()
		}
		if r.hasPacket() {
			return true
		}
	}
	return false
}
