package tcp

const (
	wordsSize = 16
	// From this length on, a plain message is better written from the caller's memory than copied.
	minUncopied = 12 << 10
)

// Inject implements matching.Injector.
func (c *conn) Inject(first, second uint64, body []byte, more bool) bool {
	packet := c.Reserve(wordsSize + len(body))
	if packet == nil {
		return false
	}
	wire.PutUint64(packet, first)
	wire.PutUint64(packet[8:], second)
	if room := packet[wordsSize:]; len(body) >= minUncopied && c.port().maySkipCopy(len(body), more) {
		c.commitUncopied(room, body)
	} else {
		copy(room, body)
		c.Commit(more)
	}
	return true
}

// maySkipCopy is false if the message could share a frame with later ones, which saves more.
func (p *port) maySkipCopy(length int, more bool) bool {
	return p.out.cipher == nil && len(p.out.direct) == 0 && (!more || 2*length > p.link.frameSize)
}

// commitUncopied sends a packet that ends with body, and copies to room only what the socket does not take.
func (c *conn) commitUncopied(room, body []byte) {
	o := &c.port().out
	o.tail = body
	c.Commit(false)
	o.tail = nil
	taken := max(0, len(body)-(len(o.buf)-o.sent))
	copy(room[taken:], body[taken:])
}
