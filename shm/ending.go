package shm

func (c *conn) Drop(why error) {
	c.dropped = true
	c.startEnd(why)
	c.link.sink.Wake()
}

// startEnd gives the peer up. Poll finishes that and reports the loss, outside any upcall.
func (c *conn) startEnd(why error) {
	if c.endReason != nil {
		return
	}
	c.endReason = why
	if c.out != nil {
		c.out.writerGone.Store(1)
		c.out.fenceAndWake() // Flush may come only after the segment is unmapped.
	}
	c.oldOut, c.out = c.out, nil
	c.link.ending = append(c.link.ending, c)
}

// tryFinishEnding takes from the peer the pieces that it has yet to push. It reports whether the
// peer's packets are all delivered, and it can no longer be writing into a receive's buffer.
func (c *conn) tryFinishEnding() bool {
	return (c.dropped || c.in == nil || !c.in.hasPacket()) && c.tryAbandonReads()
}

func (c *conn) release() {
	c.dropped = true
	c.revokeAll()
	c.forgetReads()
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
