package shm

import (
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// writer is the sending end of a segment.
type writer struct {
	segment
	wire      wire
	link      *link
	unsettled bool // in the link's list for Flush
	fence     atomic.Uint32

	slotsUsed, bytesUsed uint64
	slotsRead, bytesRead uint64 // as last seen, which saves a cache miss for each packet
	reserved             int    // the length of the packet being written
	refused              int    // the length of a packet that found no room, until one does
}

// reserveInline is the part of reserve that is small enough to inline. It returns nil
// unless the packet fits a slot, and one is known to be free.
func (w *writer) reserveInline(n int) []byte {
	if uint(n) > inlineSize || w.slotsUsed-w.slotsRead >= slotCount {
		return nil
	}
	w.reserved, w.refused = n, 0
	return w.slots[w.slotsUsed%slotCount].inline[:n:n]
}

func (w *writer) reserve(n int) []byte {
	if !w.fits(n) && !w.fitsNow(n) {
		w.refused = n
		return nil
	}
	if n <= inlineSize {
		return w.reserveInline(n)
	}
	packet, after := w.place(w.bytesUsed, n)
	w.reserved, w.refused, w.bytesUsed = n, 0, after
	w.link.ahead.expect(w, n)
	return packet
}

func (w *writer) fits(n int) bool {
	return w.slotsUsed-w.slotsRead < slotCount && (n <= inlineSize || w.after(w.bytesUsed, n)-w.bytesRead <= uint64(len(w.data)))
}

func (w *writer) fitsNow(n int) bool {
	w.slotsRead, w.bytesRead = w.header.slotsRead.Load(), w.header.bytesRead.Load()
	return w.fits(n)
}

// roomCame reports, once, that the packet last refused would now fit.
func (w *writer) roomCame() bool {
	if w.refused == 0 || !w.fitsNow(w.refused) {
		return false
	}
	w.refused = 0
	return true
}

// publish makes the reserved packet visible. In a burst it leaves out the fence, and
// may miss a reader that is just falling asleep, so settle must follow.
func (w *writer) publish(burst bool) {
	flag := &w.slots[w.slotsUsed%slotCount].flag
	w.slotsUsed++
	if value := w.slotsUsed<<32 | uint64(w.reserved); burst {
		cpu.StoreRelease(flag, value)
		if !w.unsettled {
			w.unsettled = true
			w.link.unsettled = append(w.link.unsettled, w)
		}
	} else {
		atomic.StoreUint64(flag, value)
	}
	w.wire.ringIfAsleep(&w.readerAsleep)
}

// settle is the fence that publish left out, and the look at the flag after it.
func (w *writer) settle() {
	w.unsettled = false
	w.fence.Add(1)
	w.wire.ringIfAsleep(&w.readerAsleep)
}
