package tcp

// looksPerReceive turns looks at shared memory into tries of a socket. The most that a caller
// allows then last some tens of microseconds, which is a round trip within a data center.
const looksPerReceive = 16

// Extract implements matching.Extractor. Whatever else it finds in the socket waits for the next poll.
func (c *conn) Extract(first, second uint64, body []byte, looks int) int {
	p := c.port()
	if p == nil || !c.Open() || !p.idle() || !p.awaitInput(1+looks/looksPerReceive) {
		return -1
	}
	in, length := &p.in, -1
	if len(in.buf) >= headerSize && in.buf[0] == frameRecord {
		_, frame, err := p.openRecord(in.buf)
		if err != nil {
			c.Drop(err)
		} else if length = c.ExtractFrom(frame, first, second, body); length < 0 {
			in.undelivered = frame
		}
	}
	if length >= 0 && in.parsed == len(in.buf) {
		p.makeRoom()
	} else {
		p.link.unparsed = p
	}
	return length
}

// idle reports whether the next byte from the socket starts a record, and the link needs no poll. An
// armed link is not idle, since nothing would announce the bytes that Extract leaves in the buffer.
func (p *port) idle() bool {
	l := p.link
	return p.in.buf == nil && p.requested == 0 && len(p.put) == 0 && l.unparsed == nil && len(l.sending) == 0 && !l.poller.armed
}

// awaitInput tries the socket so many times, and reports whether anything came. A poll deals with a failure.
func (p *port) awaitInput(tries int) bool {
	b := p.link.getBuffer()
	for b = b[:cap(b)]; tries > 0; tries-- {
		n, err := receive(p.fd, nil, b)
		if n > 0 {
			p.in.buf = b[:n]
			p.progress++
			return true
		} else if err != nil {
			break
		}
	}
	p.link.putBuffer(b)
	return false
}

// resume acts on what Extract has left.
func (p *port) resume() {
	frame := p.in.undelivered
	if p.in.undelivered = nil; frame != nil && p.conn.Delivering() {
		p.conn.Receive(frame)
	}
	p.accept(0)
	p.makeRoom()
}
