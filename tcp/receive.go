package tcp

// While a read of at least longRead bytes is due, only lookahead bytes past the current record are
// taken from the socket. The read's data would otherwise land in the buffer, and have to be copied.
const (
	longRead  = 32 << 10
	lookahead = 2 << 10
)

// input is what has come from the socket and is not yet a whole record.
type input struct {
	buf      []byte // nil while there is nothing in it
	parsed   int
	missing  int // bytes that the record in buf lacks, if its header has come
	direct   int // bytes of a plain data record that are still to come, straight into the read's buffer
	arrivals uint32
	ended    bool
	cipher   *recordCipher
}

// receive reads the socket once, acts on the records that are then whole, and reports whether anything came.
func (p *port) receive() bool {
	in := &p.in
	if in.ended || !p.conn.Delivering() {
		return false
	}
	dst, room := p.destinations()
	n, err := receive(p.fd, dst, room)
	if err != nil {
		in.ended = true
		p.streamEnded(err)
	} else if n > 0 {
		in.arrivals++
		p.accept(n)
	}
	p.makeRoom()
	return n > 0
}

// destinations returns where the next bytes from the socket go.
func (p *port) destinations() (dst, room []byte) {
	in := &p.in
	if in.buf == nil {
		in.buf = p.link.getBuffer()
	}
	room = in.buf[len(in.buf):cap(in.buf)]
	if p.requested == 0 || in.cipher != nil {
		return nil, room
	}
	if dst = p.reads.first().dst; len(dst) >= longRead {
		room = room[:min(len(room), in.missing+lookahead)]
	}
	return dst[:in.direct], room
}

// accept acts on n bytes that have been put in the destinations.
func (p *port) accept(n int) {
	in := &p.in
	direct := min(n, in.direct)
	in.buf, in.direct, in.missing = in.buf[:len(in.buf)+n-direct], in.direct-direct, 0
	if direct > 0 {
		p.advanceRead(direct)
	}
	for len(in.buf)-in.parsed >= headerSize && in.missing == 0 && p.conn.Delivering() {
		if err := p.parseRecord(in.buf[in.parsed:]); err != nil {
			p.conn.Drop(err)
		}
	}
}

// parseRecord acts on the record at the start of b, or notes what it lacks.
func (p *port) parseRecord(b []byte) error {
	in, h := &p.in, parseHeader(b)
	if err := p.check(h); err != nil {
		return err
	}
	if h.kind == dataRecord && in.cipher == nil {
		n := copy(p.reads.first().dst[:h.length], b[headerSize:])
		in.parsed, in.direct = in.parsed+headerSize+n, h.length-n
		p.advanceRead(n)
		return nil
	}
	size := h.length + in.cipher.overhead()
	if len(b) < size {
		in.missing = size - len(b)
		return nil
	}
	in.parsed += size
	body := b[headerSize:][:h.length]
	if h.kind == dataRecord {
		body = p.reads.first().dst[:h.length]
	}
	if in.cipher != nil {
		if err := in.cipher.open(body, b[:size]); err != nil {
			return err
		}
	}
	p.dispatch(h.kind, body)
	return nil
}

func (p *port) dispatch(kind byte, body []byte) {
	switch kind {
	case frameRecord:
		p.conn.Receive(body)
	case requestRecord:
		p.onRequest(wire.Uint64(body), wire.Uint64(body[8:]))
	case dataRecord:
		p.advanceRead(len(body))
	case refusalRecord:
		p.endRead(errNotExposed)
	}
}

// makeRoom gives the buffer back if it is empty, and otherwise sees that the record in it will fit.
func (p *port) makeRoom() {
	switch in := &p.in; {
	case in.parsed == len(in.buf):
		p.link.putBuffer(in.buf)
		in.buf, in.parsed = nil, 0
	case cap(in.buf)-len(in.buf) < max(in.missing, headerSize):
		in.buf, in.parsed = in.buf[:copy(in.buf, in.buf[in.parsed:])], 0
	}
}

// discardInput reads the socket once, and ignores what comes.
func (p *port) discardInput() {
	b := p.link.getBuffer()
	_, _ = receive(p.fd, nil, b[:cap(b)]) // After a failure the next write fails too.
	p.link.putBuffer(b)
}
