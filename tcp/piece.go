package tcp

// A transfer's data travels in pieces, between which frames can pass. An encrypted piece is no
// longer than a frame, so that one is opened while the next is being sealed.
const plainPiece = 1 << 20

func (p *port) pieceSize() int {
	if p.out.cipher == nil {
		return plainPiece
	}
	return p.link.frameSize &^ 1023
}

// canAdd is hasRoom for a record that is not a frame. It first takes back a frame that is being built.
func (p *port) canAdd(length int) bool {
	p.conn.Flush()
	return !p.out.lent && p.hasRoom(length)
}

// addTransferRecords adds requests, and one piece of data. This rank's puts and the peer's gets take turns.
func (p *port) addTransferRecords() {
	p.addRequests()
	if len(p.putting) > 0 && (p.answers.Len() == 0 || p.lastPiece != putDataRecord) {
		p.addPutData()
	} else {
		p.addAnswers()
	}
}

// addPiece moves the front of src, which may be empty, to a record in the output. It reports
// false if a piece is still waiting there, or if that would leave no room for a frame.
func (p *port) addPiece(kind byte, src *[]byte) bool {
	piece := (*src)[:min(len(*src), p.pieceSize())]
	direct, buffered := p.out.cipher == nil && len(piece) > 0, recordOverhead+len(piece)
	if direct {
		buffered = headerSize
	}
	if len(p.out.direct) > 0 || !p.canAdd(0) || len(p.out.buf)+buffered > cap(p.out.buf)/2 {
		return false
	}
	if direct {
		p.out.addDirect(kind, piece)
	} else {
		p.out.add(kind, piece)
	}
	if *src, p.lastPiece = (*src)[len(piece):], kind; len(*src) == 0 {
		*src = nil // An empty slice would keep the caller's memory.
	}
	return true
}

// unfilled returns the memory in which the next data record of a kind belongs, or nil if none is due.
func (p *port) unfilled(kind byte) []byte {
	switch {
	case kind == putDataRecord:
		return p.put
	case kind == getDataRecord && p.awaits(getRecord):
		return p.transfers.At(0).buf
	}
	return nil
}

// noteFilled notes that n bytes have been put at the front of unfilled(kind).
func (p *port) noteFilled(kind byte, n int) {
	if kind == putDataRecord {
		p.advancePut(n)
	} else {
		p.advanceGet(n)
	}
}
