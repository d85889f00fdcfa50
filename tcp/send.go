package tcp

// output is what the socket has yet to take. In the order of the stream, that is
// buf[sent:directAt], then direct, and then the rest of buf.
type output struct {
	buf        []byte // nil while there is nothing in it
	sent       int
	direct     []byte // the body of a data record, still in the caller's memory
	directAt   int
	directKind byte
	tail       []byte // During an Inject, this stands for the last bytes of buf.
	lent       bool   // The mesh is building a frame behind the end of buf.
	ended      bool
	cipher     *recordCipher
}

func (o *output) empty() bool { return o.sent == len(o.buf) && len(o.direct) == 0 }

// next returns the place, behind the end of buf, of the next record's body.
func (o *output) next(length int) []byte {
	start := len(o.buf) + headerSize
	return o.buf[start : start+length : start+length]
}

// add appends a record, for which there is room.
func (o *output) add(kind byte, body []byte) {
	start := len(o.buf)
	o.buf = o.buf[:start+o.cipher.overhead()+len(body)]
	header{kind, len(body)}.put(o.buf[start:])
	if o.cipher != nil {
		o.cipher.seal(o.buf[start:], body)
	}
}

// addDirect appends a plain record without copying its body.
func (o *output) addDirect(kind byte, body []byte) {
	start := len(o.buf)
	o.buf = o.buf[:start+headerSize]
	header{kind, len(body)}.put(o.buf[start:])
	o.direct, o.directAt, o.directKind = body, len(o.buf), kind
}

func (o *output) parts() (first, second, third []byte) {
	if len(o.direct) == 0 {
		return o.buf[o.sent : len(o.buf)-len(o.tail)], o.tail, nil
	}
	return o.buf[o.sent:o.directAt], o.direct, o.buf[o.directAt:]
}

// consume takes n bytes off the front.
func (o *output) consume(n int) {
	if len(o.direct) > 0 {
		ofDirect := min(max(n-(o.directAt-o.sent), 0), len(o.direct))
		if o.direct, n = o.direct[ofDirect:], n-ofDirect; len(o.direct) == 0 {
			o.direct = nil
		}
	}
	o.sent += n
}

// hasRoom reports whether a record with a body of this length can be added.
func (p *port) hasRoom(length int) bool {
	if p.out.buf == nil {
		p.out.buf = p.link.getBuffer()
	}
	return cap(p.out.buf)-len(p.out.buf) >= length+recordOverhead
}

func (p *port) writable() bool { return !p.out.ended && p.conn.Err() == nil }

func (p *port) Frame() []byte {
	size := p.link.frameSize
	if !p.writable() || !p.hasRoom(size) && (p.full || !p.write() || !p.hasRoom(size)) {
		return nil
	}
	p.out.lent = true
	return p.out.next(size)
}

func (p *port) Send(frame []byte) {
	p.out.lent = false
	p.out.add(frameRecord, frame)
	p.flush()
}

// flush writes now, unless the link is corked. Polls see to the rest.
func (p *port) flush() {
	if !p.link.corked {
		p.write()
	}
	if !p.listed && p.Sending() {
		p.listed, p.link.sending = true, append(p.link.sending, p)
	}
}

// transmit is the port's turn in a poll. Records of transfers are added before the write so that they share
// it, and again after it so that a flood of frames cannot take all the room.
func (p *port) transmit() (moved bool) {
	if !p.writable() {
		return false
	}
	p.addTransferRecords()
	moved = p.write()
	p.addTransferRecords()
	return moved
}

// write offers the socket all that is waiting, and reports whether it took any.
func (p *port) write() bool {
	o := &p.out
	if o.empty() || !p.writable() {
		return false
	}
	first, second, third := o.parts()
	n, err := send(p.fd, first, second, third)
	if err != nil {
		p.streamEnded(err)
		return false
	}
	o.consume(n)
	if p.setFull(!o.empty()); !p.full && !o.lent {
		p.link.putBuffer(o.buf)
		o.buf, o.sent = nil, 0
	}
	return n > 0
}

func (p *port) setFull(full bool) {
	if p.full != full {
		p.full = full
		p.link.poller.update(p)
	}
}
