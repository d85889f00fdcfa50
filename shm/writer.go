package shm

import (
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// writer is the sending end of a segment.
type writer struct {
	segment
	doorbell doorbell
	link     *link
	unfenced bool          // It is in the link's list for Flush.
	fence    atomic.Uint32 // It is changed only for the fence that comes with that.

	slotsUsed, bytesUsed uint64
	// The counts above may grow to these before the writer looks again at how far the reader
	// has come, which costs a cache miss.
	slotLimit, byteLimit uint64
	reserved             int // the length of the packet being written
	refused              int // the length of a packet that found no room, until one does

	stores cpu.StoreChooser

	// payloadMarks has, for each slot, the last bytes of a payload that lay where a flag's mark
	// would. If they equal the mark that the reader will look for next, publish spoils them
	// first. To read them from the ring instead would cost a cache miss for each packet.
	payloadMarks [slotCount]uint32
}

// hasSlots reports whether the longest packet is known to fit the ring of slots, with one
// slot to spare after it.
func (w *writer) hasSlots() bool { return w.slotsUsed < w.slotLimit }

func (w *writer) reserveInline(n int) []byte {
	w.reserved, w.refused = n, 0
	return w.slot(w.slotsUsed).inline[:n:n]
}

func (w *writer) reserve(n int) []byte {
	if !w.fits(n) && !w.fitsNow(n) {
		w.refused = n
		return nil
	}
	if n <= maxInline {
		return w.reserveInline(n)
	}
	packet, after := w.place(w.bytesUsed, n)
	w.reserved, w.refused, w.bytesUsed = n, 0, after
	return packet
}

func (w *writer) fits(n int) bool {
	return w.hasSlots() && (n <= maxInline || w.after(w.bytesUsed, n) <= w.byteLimit)
}

// fitsNow is fits, with a fresh look at how far the reader has come.
func (w *writer) fitsNow(n int) bool {
	w.faultIn(w.slotsUsed, w.after(w.bytesUsed, n))
	w.slotLimit, w.byteLimit = w.slotsRead.Load()+slotCount-maxSlotsPerPacket, w.bytesRead.Load()+uint64(len(w.data))
	if !w.slotsFaulted {
		w.slotLimit = slotsBeforeFaultIn
	}
	if !w.dataFaulted {
		w.byteLimit = bytesBeforeFaultIn
	}
	return w.fits(n)
}

// refusedNowFits reports, once, that there is room for the packet last refused.
func (w *writer) refusedNowFits() bool {
	if w.refused == 0 || !w.fitsNow(w.refused) {
		return false
	}
	w.refused = 0
	return true
}

// publish makes the reserved packet visible. If more packets follow it leaves out the fence,
// and may miss a reader that is just falling asleep, so fenceAndRing must come later.
func (w *writer) publish(more bool) {
	start, slots := w.slotsUsed, slotsFor(w.reserved)
	w.slotsUsed += slots
	if w.reserved > firstLine {
		w.notePayload(start, slots)
	}
	if w.payloadMarks[w.slotsUsed%slotCount] == markOf(w.slotsUsed) {
		atomic.StoreUint64(&w.slot(w.slotsUsed).flag, uint64(^markOf(w.slotsUsed))<<32)
	}
	if flag, value := &w.slot(start).flag, newFlag(start, w.reserved); more {
		cpu.StoreRelease(flag, value)
		if !w.unfenced {
			w.unfenced = true
			w.link.unfenced = append(w.link.unfenced, w)
		}
	} else {
		atomic.StoreUint64(flag, value)
	}
	if w.link.sentSincePoll++; w.link.sentSincePoll > streamAfter {
		w.prefetchSlots(slots)
	}
	w.doorbell.ringIfAsleep(&w.readerAsleep)
}

// notePayload records what a packet has left where later packets may start.
func (w *writer) notePayload(start, slots uint64) {
	for i := start%slotCount + 1; i < min(start%slotCount+slots, slotCount); i++ {
		w.payloadMarks[i] = uint32(w.slot(i).flag >> 32)
	}
	w.link.prefetch = w.nextPacket(w.reserved)
}

// fenceAndRing is the fence that publish left out, and the look at the reader's flag after it.
func (w *writer) fenceAndRing() {
	w.unfenced = false
	w.fence.Add(1)
	w.doorbell.ringIfAsleep(&w.readerAsleep)
}
