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
	fence    atomic.Uint32 // This is a dummy word: an atomic add to it serves as a full memory fence.

	slotsUsed, bytesUsed uint64
	// The counts above may grow to these before the writer looks again at how far the reader
	// has come, which costs a cache miss.
	slotLimit, byteLimit uint64
	reserved             int // the length of the packet being written
	refusedLen           int // the length of a packet that found no room, until one does

	stores cpu.StoreChooser

	// An old payload in the slot where the reader looks next could pass for a flag. So for each slot
	// this remembers the four bytes of payload that lie where a flag's sequence number would, and
	// publish overwrites them if they match. To read them from the ring would cost a cache miss.
	payloadSequences [slotCount]uint32
}

// hasSlots reports whether the longest packet is known to fit the ring of slots, with one
// slot to spare after it.
func (w *writer) hasSlots() bool { return w.slotsUsed < w.slotLimit }

func (w *writer) reserveInline(n int) []byte {
	w.reserved, w.refusedLen = n, 0
	return w.slot(w.slotsUsed).inline[:n:n]
}

func (w *writer) reserve(n int) []byte {
	if !w.fits(n) && !w.refreshLimitsAndFit(n) {
		w.refusedLen = n
		return nil
	}
	if isInline(n) {
		return w.reserveInline(n)
	}
	packet, after := w.place(w.bytesUsed, n)
	w.reserved, w.refusedLen, w.bytesUsed = n, 0, after
	return packet
}

func (w *writer) fits(n int) bool {
	return w.hasSlots() && (isInline(n) || w.bytesUsedAfter(w.bytesUsed, n) <= w.byteLimit)
}

// refreshLimitsAndFit is fits, with a fresh look at how far the reader has come.
func (w *writer) refreshLimitsAndFit(n int) bool {
	w.faultIn(w.slotsUsed, w.bytesUsedAfter(w.bytesUsed, n))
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
	if w.refusedLen == 0 || !w.refreshLimitsAndFit(w.refusedLen) {
		return false
	}
	w.refusedLen = 0
	return true
}

// publish makes the reserved packet visible. If more packets follow it leaves out the fence,
// and may miss a reader that is just falling asleep, so fenceAndWake must come later.
func (w *writer) publish(more bool) {
	slots := slotsFor(w.reserved)
	if w.reserved > firstLine {
		w.notePayload(w.slotsUsed, slots)
	}
	if next := w.slotsUsed + slots; w.looksLikeFlag(next) {
		atomic.StoreUint64(&w.slot(next).flag, uint64(^sequenceOf(next))<<32)
	}
	w.setFlag(slots, more)
	if w.reserved > firstLine {
		w.link.prefetch = w.nextPacket(w.reserved)
	}
}

// looksLikeFlag reports whether the reader would take the old payload at a position for a packet.
func (w *writer) looksLikeFlag(position uint64) bool {
	return w.payloadSequences[position%slotCount] == sequenceOf(position)
}

// setFlag is the part of publish that every packet needs.
func (w *writer) setFlag(slots uint64, more bool) {
	flag, value := &w.slot(w.slotsUsed).flag, newFlag(w.slotsUsed, w.reserved)
	w.slotsUsed += slots
	if more {
		cpu.StoreRelease(flag, value)
	} else {
		atomic.StoreUint64(flag, value)
	}
	w.link.sentSincePoll++
	if w.link.sentSincePoll > burstAfter {
		w.prefetchSlots(slots)
	}
	if more && !w.unfenced {
		w.unfenced = true
		w.link.unfenced = append(w.link.unfenced, w)
	}
	w.doorbell.wakeIfAsleep(&w.readerAsleep)
}

// notePayload records what a packet has left where later packets may start.
func (w *writer) notePayload(start, slots uint64) {
	for i := start%slotCount + 1; i < min(start%slotCount+slots, slotCount); i++ {
		w.payloadSequences[i] = uint32(w.slot(i).flag >> 32)
	}
}

// fenceAndWake is the fence that publish left out, and the look at readerAsleep after it.
func (w *writer) fenceAndWake() {
	w.unfenced = false
	w.fence.Add(1)
	w.doorbell.wakeIfAsleep(&w.readerAsleep)
}
