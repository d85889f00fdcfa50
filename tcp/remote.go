package tcp

import (
	"errors"
	"slices"

	"github.com/weft-hpc/weft/mtl"
)

const (
	// maxRequests is the most reads that a peer is asked for at once. Later ones wait here.
	maxRequests = 256
	// A read is answered in pieces, between which frames can pass. An encrypted piece is no longer
	// than a frame, so that one is opened while the next is being sealed.
	plainPiece = 1 << 20
)

var (
	errNotOpen    = errors.New("the connection is not open")
	errNotExposed = errors.New("the peer has not exposed that buffer")
	errRevoked    = errors.New("it was still reading a buffer that it had said it was done with")
)

// remote holds the reads in both directions.
type remote struct {
	reads     queue[read] // this rank's
	requested int         // how many of those the peer has been asked for

	exposed  map[uint64][]byte
	lastKey  uint64
	answers  queue[answer] // to the peer's reads
	answered uint64        // the key of the last piece that was added to the output
}

type read struct {
	dst []byte // what is still to be filled
	key uint64
	id  mtl.ID
}

type answer struct {
	src []byte // what is still to be sent, or nil for a refusal
	key uint64
}

func (p *port) expose(b []byte) mtl.Key {
	if p.exposed == nil {
		p.exposed = make(map[uint64][]byte)
	}
	p.lastKey++
	p.exposed[p.lastKey] = b
	return mtl.Key{p.lastKey}
}

// revoke drops a peer that is still reading, as the buffer must not be touched again.
func (p *port) revoke(key uint64) {
	delete(p.exposed, key)
	if len(p.out.direct) > 0 && p.answered == key || slices.ContainsFunc(p.answers.all(), func(a answer) bool { return a.key == key }) {
		p.conn.Drop(errRevoked)
	}
}

func (p *port) startRead(r read) {
	p.reads.push(r)
	p.addRequests()
	p.flush()
}

func (p *port) onRequest(key, length uint64) {
	var a answer
	if b := p.exposed[key]; length > 0 && length <= uint64(len(b)) {
		a = answer{b[:length], key}
	}
	p.answers.push(a)
	p.flush()
}

// advanceRead notes that n more bytes of the oldest read are in place.
func (p *port) advanceRead(n int) {
	r := p.reads.first()
	if r.dst = r.dst[n:]; len(r.dst) == 0 {
		p.endRead(nil)
	}
}

func (p *port) endRead(err error) {
	id := p.reads.pop().id
	p.requested--
	p.flush() // Another read may be requested now.
	p.link.sink.Done(id, err)
}

func (p *port) pieceSize() int {
	if p.out.cipher == nil {
		return plainPiece
	}
	return p.link.frameSize &^ 1023
}

func (p *port) mayRequest() bool { return p.requested < min(p.reads.len(), maxRequests) }

// canAdd is hasRoom for a record that is not a frame. It first takes back a frame that is being built.
func (p *port) canAdd(length int) bool {
	p.conn.Flush()
	return !p.out.lent && p.hasRoom(length)
}

func (p *port) addReadRecords() {
	p.addRequests()
	if p.answers.len() > 0 && len(p.out.direct) == 0 {
		p.addAnswer()
	}
}

func (p *port) addRequests() {
	for ; p.mayRequest() && p.canAdd(requestSize); p.requested++ {
		r, body := p.reads.all()[p.requested], p.out.next(requestSize)
		wire.PutUint64(body, r.key)
		wire.PutUint64(body[8:], uint64(len(r.dst)))
		p.out.add(requestRecord, body)
	}
}

// addAnswer adds the next piece of the oldest answer, if that leaves room for a frame.
func (p *port) addAnswer() {
	a := p.answers.first()
	piece := a.src[:min(len(a.src), p.pieceSize())]
	if !p.canAdd(0) || len(p.out.buf) > cap(p.out.buf)/2-p.bufferedLength(piece) {
		return
	}
	switch {
	case a.src == nil:
		p.out.add(refusalRecord, nil)
	case p.out.cipher == nil:
		p.out.addDirect(dataRecord, piece)
	default:
		p.out.add(dataRecord, piece)
	}
	if p.answered, a.src = a.key, a.src[len(piece):]; len(a.src) == 0 {
		p.answers.pop()
	}
}

// bufferedLength returns how much of the output's buffer a data record takes.
func (p *port) bufferedLength(piece []byte) int {
	if p.out.cipher == nil {
		return headerSize
	}
	return recordOverhead + len(piece)
}
