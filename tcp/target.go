package tcp

import (
	"errors"

	"github.com/weft-hpc/weft/internal/container/ring"
	"github.com/weft-hpc/weft/mtl"
)

var (
	errOutOfReach = errors.New("the peer has not exposed or published that memory")
	errBadPut     = errors.New("bad put: it is to memory that is not published")
	errRevoked    = errors.New("it was still using memory that it had said it was done with")
)

// target holds the transfers that one peer has started with this rank.
type target struct {
	exposed  map[uint64][]byte
	answers  ring.Queue[answer]
	answered uint64 // the key of the last answer that added to the output

	put    []byte // the published memory that the put under way has yet to fill
	putKey uint64
}

type answer struct {
	kind byte   // getDataRecord, refusalRecord or ackRecord
	src  []byte // the data that is still to be sent
	key  uint64
}

// Publish implements [mtl.Publisher].
func (l *link) Publish(b []byte) (mtl.Key, error) { return l.addKey(&l.published, b), nil }

// Withdraw implements [mtl.Publisher].
func (l *link) Withdraw(k mtl.Key) {
	delete(l.published, k[0])
	for _, p := range l.poller.ports {
		p.revoke(k[0])
	}
}

// addKey enters b in a table, under a key that no other table has.
func (l *link) addKey(table *map[uint64][]byte, b []byte) mtl.Key {
	if *table == nil {
		*table = make(map[uint64][]byte)
	}
	l.lastKey++
	(*table)[l.lastKey] = b
	return mtl.Key{l.lastKey}
}

// revoke drops a peer that is still using a key, as its memory must not be touched again.
func (p *port) revoke(key uint64) {
	delete(p.exposed, key)
	inUse := len(p.out.direct) > 0 && p.out.directKind == getDataRecord && p.answered == key || len(p.put) > 0 && p.putKey == key
	for i := range p.answers.Len() {
		inUse = inUse || p.answers.At(i).key == key
	}
	if inUse {
		p.conn.Drop(errRevoked)
	}
}

func (p *port) onGet(r request) {
	memory, exposed := p.exposed[r.key]
	if !exposed {
		memory = p.link.published[r.key]
	}
	a := answer{kind: refusalRecord}
	if src := r.partOf(memory); src != nil {
		a = answer{getDataRecord, src, r.key}
	}
	*p.answers.Push() = a
	p.flush()
}

func (p *port) onPut(r request) {
	if p.put, p.putKey = r.partOf(p.link.published[r.key]), r.key; p.put == nil {
		p.conn.Drop(errBadPut)
	}
}

// advancePut notes that n more bytes of the peer's put are in place.
func (p *port) advancePut(n int) {
	if p.put = p.put[n:]; len(p.put) == 0 {
		p.put = nil
		*p.answers.Push() = answer{kind: ackRecord}
		p.flush()
	}
}

// addAnswers adds the answers that have no data, up to the next piece of one that has.
func (p *port) addAnswers() {
	for p.answers.Len() > 0 {
		a := p.answers.At(0)
		hasData := len(a.src) > 0
		if !p.addPiece(a.kind, &a.src) {
			return
		}
		if p.answered = a.key; len(a.src) == 0 {
			p.answers.Pop()
		}
		if hasData {
			return
		}
	}
}
