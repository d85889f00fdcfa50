package shm

import (
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// packetsPerPoll is the most packets that one Poll takes from one peer.
const packetsPerPoll = 32

// runBeforeBatching is how many packets in a row are delivered one to a Poll. The caller may
// then stop when it has what it waits for, and a packet for its next step stays in the ring.
// Taken now, that packet would be unexpected, and be copied twice.
const runBeforeBatching = 4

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
	packetsInARow                int    // packets since the ring was last found empty
}

func (r *reader) hasPacket() bool {
	return uint32(atomic.LoadUint64(&r.slot(r.slotsUsed).flag)>>32) == sequenceOf(r.slotsUsed)
}

// prefetchSlots starts to fetch the next slots, for an answer that is likely to be there soon.
func (r *reader) prefetchSlots(n uint64) {
	cpu.Prefetch(r.slots[r.slotsUsed%slotCount*cacheLine:][:n*cacheLine])
}

// deliver passes up packets in place, and returns how many. There must be at least one.
func (r *reader) deliver() (packets int) {
	for {
		s := r.slot(r.slotsUsed)
		if n := int(uint32(s.flag)); n > 0 && isInline(n) {
			if r.slotsUsed += inlineSlots(n); n > firstLine {
				cpu.Prefetch(s.inline[firstLine:n]) // These lines then come while the header is matched.
			}
			r.sink.Packet(r.peer, s.inline[:n:n])
		} else {
			r.slotsUsed++
			r.deliverFromDataRing(n)
		}
		if r.owesSlots() {
			r.returnRoom()
		}
		packets++
		if r.packetsInARow++; r.packetsInARow < runBeforeBatching || packets == packetsPerPoll || r.conn.dropped {
			return packets
		}
		if !r.hasPacket() {
			r.packetsInARow = 0
			return packets
		}
	}
}

func (r *reader) deliverFromDataRing(n int) {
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

func (r *reader) owesSlots() bool { return r.slotsUsed-r.slotsReturned >= slotCount/4 }

// returnRoom returns room to the writer. A quarter of the ring at a time is enough:
// no packet is longer than that, so an empty ring always has room for one.
func (r *reader) returnRoom() {
	r.faultIn(r.slotsUsed, r.bytesUsed)
	r.slotsReturned, r.bytesReturned = r.slotsUsed, r.bytesUsed
	r.bytesRead.Store(r.bytesUsed)
	r.slotsRead.Store(r.slotsUsed)
	r.doorbell.wakeIfAsleep(&r.writerAsleep)
}
