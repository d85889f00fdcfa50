package shm

import (
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// packetsPerPoll is the most packets that one Poll takes from one peer.
const packetsPerPoll = 32

// prefetchBytes is about as much as a core can have on its way at once.
const prefetchBytes = 2048 + cacheLine

// reader is the receiving end of a segment.
type reader struct {
	segment
	doorbell doorbell
	conn     *conn
	sink     mtl.Sink
	peer     mtl.Peer

	slotsUsed, bytesUsed         uint64
	slotsReturned, bytesReturned uint64 // as the writer was last told
}

func (r *reader) hasPacket() bool {
	return uint32(atomic.LoadUint64(&r.slot(r.slotsUsed).flag)>>32) == markOf(r.slotsUsed)
}

// deliver passes up packets in place, and returns how many. There must be at least one.
func (r *reader) deliver() (packets int) {
	for {
		s := r.slot(r.slotsUsed)
		if n := int(uint32(s.flag)); n > 0 && n <= maxInline {
			if r.slotsUsed += inlineSlots(n); n > firstLine {
				cpu.Prefetch(s.inline[firstLine:n]) // These lines then come while the header is matched.
			}
			r.sink.Packet(r.peer, s.inline[:n:n])
		} else {
			r.slotsUsed++
			r.deliverLong(n)
		}
		if r.slotsUsed-r.slotsReturned >= slotCount/4 {
			r.returnRoom()
		}
		if packets++; !r.hasPacket() || packets == packetsPerPoll || r.conn.dropped {
			return packets
		}
	}
}

func (r *reader) deliverLong(n int) {
	if n == 0 || n > r.conn.link.limits.Packet {
		r.conn.Drop(fmt.Errorf("it announced a packet of %d bytes", n))
		return
	}
	var packet []byte
	packet, r.bytesUsed = r.place(r.bytesUsed, n)
	r.faultIn(r.slotsUsed, r.bytesUsed)
	cpu.Prefetch(packet[:min(n, prefetchBytes)]) // Otherwise the body would be asked for only once its header had come.
	r.sink.Packet(r.peer, packet)
	if r.bytesUsed-r.bytesReturned >= uint64(len(r.data))/4 {
		r.returnRoom()
	}
}

// returnRoom returns room to the writer. A quarter of the ring at a time is enough:
// no packet is longer than that, so an empty ring always has room for one.
func (r *reader) returnRoom() {
	r.faultIn(r.slotsUsed, r.bytesUsed)
	r.slotsReturned, r.bytesReturned = r.slotsUsed, r.bytesUsed
	r.bytesRead.Store(r.bytesUsed)
	r.slotsRead.Store(r.slotsUsed)
	r.doorbell.ringIfAsleep(&r.writerAsleep)
}
