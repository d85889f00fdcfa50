package tcp

// While at least longData bytes of a transfer are due, only lookahead bytes past the current record
// are taken from the socket. The data would otherwise land in the buffer, and have to be copied.
const (
	longData  = 32 << 10
	lookahead = 2 << 10
)

// input is what has come from the socket and is not yet a whole record.
type input struct {
	buf         []byte // nil while there is nothing in it
	parsed      int
	missing     int // bytes that the record in buf lacks, if its header has come
	direct      int // bytes of a plain data record that are still to come, straight into their place
	directKind  byte
	undelivered []byte // a frame in buf that Extract has opened and not taken
	ended       bool
	cipher      *recordCipher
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
		p.conn.NoteExhausted()
		p.streamEnded(err)
	} else if n > 0 {
		p.progress++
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
	if p.requested+len(p.put) == 0 || in.cipher != nil {
		return nil, room
	}
	if max(len(p.unfilled(getDataRecord)), len(p.put)) >= longData {
		room = room[:min(len(room), in.missing+lookahead)]
	}
	return p.unfilled(in.directKind)[:in.direct], room
}

// accept acts on n bytes that have been put in the destinations.
func (p *port) accept(n int) {
	in := &p.in
	direct := min(n, in.direct)
	in.buf, in.direct, in.missing = in.buf[:len(in.buf)+n-direct], in.direct-direct, 0
	if direct > 0 {
		p.noteFilled(in.directKind, direct)
	}
	for len(in.buf)-in.parsed >= headerSize && in.missing == 0 && p.conn.Delivering() {
		if kind, body, err := p.openRecord(in.buf[in.parsed:]); err != nil {
			p.conn.Drop(err)
		} else if body != nil {
			p.dispatch(kind, body)
		}
	}
}

// openRecord takes the record at the start of b, and returns its body. That is nil if the record
// is not yet whole, or is plain data, which goes to its place as it comes.
func (p *port) openRecord(b []byte) (kind byte, body []byte, err error) {
	in, h := &p.in, parseHeader(b)
	if err := p.check(h); err != nil {
		return 0, nil, err
	}
	if h.isData() && in.cipher == nil {
		n := copy(p.unfilled(h.kind)[:h.length], b[headerSize:])
		in.parsed, in.direct, in.directKind = in.parsed+headerSize+n, h.length-n, h.kind
		p.noteFilled(h.kind, n)
		return h.kind, nil, nil
	}
	size := h.length + in.cipher.overhead()
	if len(b) < size {
		in.missing = size - len(b)
		return h.kind, nil, nil
	}
	in.parsed += size
	body = b[headerSize:][:h.length]
	if h.kind == getDataRecord { // A put's data is not decrypted into its place, since others may be reading there.
		body = p.unfilled(h.kind)[:h.length]
	}
	if in.cipher != nil {
		err = in.cipher.open(body, b[:size])
	}
	return h.kind, body, err
}

func (p *port) dispatch(kind byte, body []byte) {
	switch kind {
	case frameRecord:
		p.conn.Receive(body)
	case getRecord:
		p.onGet(parseRequest(body))
	case getDataRecord:
		p.advanceGet(len(body))
	case refusalRecord:
		p.endTransfer(errOutOfReach)
	case putRecord:
		p.onPut(parseRequest(body))
	case putDataRecord:
		p.advancePut(copy(p.put, body))
	case ackRecord:
		p.endTransfer(nil)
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
