package tcp

import (
	"github.com/weft-hpc/weft/internal/container/ring"
	"github.com/weft-hpc/weft/mtl"
)

// maxRequests is the most transfers that a peer is asked for at once. Later ones wait here.
const maxRequests = 256

// origin holds the transfers that this rank has started with one peer. They end in order.
type origin struct {
	transfers ring.Queue[transfer]
	requested int    // how many of those the peer has been told of
	putting   []byte // what has yet to be added to the output, if the last of those is a put
}

// A transfer is a put, or else a get of published or exposed memory.
type transfer struct {
	kind   byte   // putRecord or getRecord
	buf    []byte // For a get, this is what is still to be filled.
	key    uint64
	offset int
	id     mtl.ID
}

func (p *port) start(t transfer) {
	*p.transfers.Push() = t
	p.addTransferRecords()
	p.flush()
}

// sendingPut reports whether the socket has yet to take some of a put's own buffer.
func (p *port) sendingPut() bool {
	return len(p.putting) > 0 || len(p.out.direct) > 0 && p.out.directKind == putDataRecord
}

func (p *port) mayRequest() bool {
	return p.requested < min(p.transfers.Len(), maxRequests) && !p.sendingPut()
}

// awaits reports whether the peer's next answer is to a transfer of this kind.
func (p *port) awaits(kind byte) bool {
	return p.requested > 0 && p.transfers.At(0).kind == kind && (p.requested > 1 || !p.sendingPut())
}

func (p *port) addRequests() {
	for ; p.mayRequest() && p.canAdd(requestSize); p.requested++ {
		t, body := p.transfers.At(p.requested), p.out.next(requestSize)
		request{t.key, uint64(t.offset), uint64(len(t.buf))}.put(body)
		if p.out.add(t.kind, body); t.kind == putRecord {
			p.putting = t.buf
		}
	}
}

func (p *port) addPutData() {
	if p.addPiece(putDataRecord, &p.putting) {
		p.progress++
	}
}

// advanceGet notes that n more bytes of the oldest transfer are in place.
func (p *port) advanceGet(n int) {
	t := p.transfers.At(0)
	if t.buf = t.buf[n:]; len(t.buf) == 0 {
		p.endTransfer(nil)
	}
}

func (p *port) endTransfer(err error) {
	id := p.transfers.At(0).id
	p.transfers.Pop()
	p.requested--
	p.flush() // Another transfer may be requested now.
	p.link.sink.Done(id, err)
}
