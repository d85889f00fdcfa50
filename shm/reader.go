package shm

import (
	"fmt"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// batch is the most packets that one Poll takes from one peer.
const batch = 32

// prefetchBytes is about as much as a core can have on its way at once.
const prefetchBytes = 2048 + line

// reader is the receiving end of a segment.
type reader struct {
	segment
	wire wire
	conn *conn

	slotsUsed, bytesUsed uint64
	bytesTold            uint64
}

// next returns the next packet's slot and flag, and whether it has been published.
func (r *reader) next() (*slot, uint64, bool) {
	s := &r.slots[r.slotsUsed%slotCount]
	flag := atomic.LoadUint64(&s.flag)
	return s, flag, uint32(flag>>32) == uint32(r.slotsUsed+1)
}

func (r *reader) hasPacket() bool {
	_, _, published := r.next()
	return published
}

// deliver passes up at most a batch of packets, in place, and returns how many.
func (r *reader) deliver(sink mtl.Sink) (packets int) {
	for ; packets < batch && !r.conn.deaf; packets++ {
		s, flag, published := r.next()
		if !published {
			break
		}
		if n := uint32(flag); n-1 < inlineSize {
			sink.Packet(r.conn.peer, s.inline[:n:n])
		} else {
			r.deliverLong(sink, int(n))
		}
		if r.slotsUsed++; r.slotsUsed%(slotCount/4) == 0 {
			r.giveBack()
		}
	}
	return packets
}

func (r *reader) deliverLong(sink mtl.Sink, n int) {
	if n == 0 || n > r.conn.link.limits.Packet {
		r.conn.Drop(fmt.Errorf("it announced a packet of %d bytes", n))
		return
	}
	var packet []byte
	packet, r.bytesUsed = r.place(r.bytesUsed, n)
	cpu.Prefetch(packet[:min(n, prefetchBytes)]) // or the body would be asked for only once its header had come
	sink.Packet(r.conn.peer, packet)
	if r.bytesUsed-r.bytesTold >= uint64(len(r.data))/4 {
		r.giveBack()
	}
}

// giveBack returns room to the writer. A quarter of the ring at a time is enough:
// no packet is longer than that, so an empty ring always has room for one.
func (r *reader) giveBack() {
	r.bytesTold = r.bytesUsed
	r.bytesRead.Store(r.bytesUsed)
	r.slotsRead.Store(r.slotsUsed)
	r.wire.ringIfAsleep(&r.writerAsleep)
}
