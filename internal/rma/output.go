package rma

import "github.com/weft-hpc/weft/internal/container/ring"

// An operation waits in its peer's queue, with the program's own slice, until a packet is full or a
// call needs it sent. Its data is then copied once, into the link. So small operations share
// packets, and a put leaves together with its flush. Whatever is left goes with the next poll.

const (
	// maxPacketsAtOnce is the most packets that one call sends, so that the lock is never held for long.
	maxPacketsAtOnce = 16
	// pieceAlignment divides the size of every piece of long data but the last, so no element is cut.
	pieceAlignment = 64
)

// send sends what is waiting, and returns the number of packets that left.
func (p *peer) send() (packets int) {
	for ; p.requests.Len()+p.replies.Len() > 0; packets++ {
		if packets == maxPacketsAtOnce || !p.sendPacket(p.nextQueue()) {
			p.sendLater()
			return packets
		}
	}
	p.leaveBacklog()
	return packets
}

func (p *peer) nextQueue() *ring.Queue[operation] {
	if p.requests.Len() == 0 || p.replies.Len() > 0 && p.repliesNext {
		return &p.replies
	}
	return &p.requests
}

// sendFullPackets leaves the last requests to share a packet with later ones. It must not be called in an upcall.
func (p *peer) sendFullPackets() {
	p.sendLater()
	for range maxPacketsAtOnce {
		if p.requestBytes < p.maxPayload {
			return
		}
		if !p.sendPacket(&p.requests) {
			p.service.driver.Poll() // A link may need that to find room.
			return
		}
	}
}

func (p *peer) sendLater() {
	if s := p.service; p.backlog.Owner == nil {
		s.backlog.Push(&p.backlog, p)
		s.port.SetBacklogged(true)
	}
}

func (p *peer) leaveBacklog() {
	if s := p.service; p.backlog.Owner != nil {
		s.backlog.Remove(&p.backlog)
		s.port.SetBacklogged(!s.backlog.Empty())
	}
}

// Retry implements [pml.OneSided].
func (s *service) Retry() (packets int) {
	for p := range s.backlog.All {
		packets += p.send()
	}
	return packets
}

// piece returns how much of its payload an operation puts in so much room, if it fits there at all.
func (o *operation) piece(room int) (n int, fits bool) {
	room -= recordSize
	if n = o.payloadSize(); n <= room {
		return n, true
	}
	return room &^ (pieceAlignment - 1), o.kind.hasData() && room >= pieceAlignment
}

// packetSize returns the size of the next packet from a queue that is not empty.
func (p *peer) packetSize(q *ring.Queue[operation]) (size int) {
	for i := range q.Len() {
		o := q.At(i)
		n, fits := o.piece(p.maxPayload - size)
		if fits {
			size += recordSize + n
		}
		if !fits || n < o.payloadSize() {
			break
		}
	}
	return size
}

// sendPacket sends one packet from a queue, and reports false if there is no room for it.
func (p *peer) sendPacket(q *ring.Queue[operation]) bool {
	room := p.channel.Reserve(p.packetSize(q))
	if room == nil {
		return false
	}
	for len(room) > 0 {
		room = room[p.write(room, q):]
	}
	p.channel.Commit()
	p.repliesNext = q == &p.requests
	p.noteProgress()
	return true
}

// write puts as much of a queue's first operation into a packet as fits, and returns the bytes used.
func (p *peer) write(room []byte, q *ring.Queue[operation]) int {
	o := q.At(0)
	n, _ := o.piece(len(room))
	r, whole := o.record, n == o.payloadSize()
	if payload := room[recordSize:][:n]; r.kind.hasData() {
		p.channel.Pack(payload, o.data, o.from)
		r.size = n
	} else if n > 0 {
		o.operands.encode(payload)
	}
	r.encode(room)
	sent := n
	if whole {
		if sent += recordSize; r.kind.hasReply() {
			*p.awaited.Push() = *o
		}
		q.Pop()
	} else {
		o.advance(n)
	}
	if q == &p.requests {
		p.requestBytes -= sent
	}
	return recordSize + n
}

func (o *operation) advance(n int) { o.offset, o.size, o.from = o.offset+n, o.size-n, o.from+n }
