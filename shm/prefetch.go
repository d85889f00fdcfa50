package shm

import "github.com/weft-hpc/weft/internal/sys/cpu"

// A write to a ring must first take the cache line from the reader's core, which takes as long
// as all the rest of a short send. So the writer fetches lines before it needs them.

const (
	burstAfter       = 2             // More packets than this with no poll between them are taken for a burst.
	burstLead        = 4             // In a burst, the slots of the packet so many further on are fetched.
	maxReplyPrefetch = 512           // Up to this length, the peer's packets in an exchange are fetched as this rank sends its own.
	prefetchStep     = 4 * cacheLine // A poll fetches this much. More would hold up the packet that it awaits.
)

// prefetchSlots follows a packet of so many slots in a burst.
func (w *writer) prefetchSlots(slots uint64) {
	cpu.PrefetchForWriting(w.slots[(w.slotsUsed+burstLead*slots)%slotCount*cacheLine:][:slots*cacheLine])
}

// prefetcher is where another packet like the last one written would go. Polls that find
// nothing fetch it, which saves up to a tenth of the latency from 500 B to 32 KiB. It is
// only ever prefetched, so it may outlive its mapping.
type prefetcher []byte

// nextPacket returns what is worth fetching of the place of another packet of n bytes.
func (w *writer) nextPacket(n int) prefetcher {
	switch {
	case isInline(n):
		return w.slot(w.slotsUsed).inline[firstLine:n] // The reader is polling the first line.
	case !w.fits(n) || w.stores.Bypasses(n) || w.stores.TrialDue(n):
		return nil
	}
	packet, _ := w.place(w.bytesUsed, n)
	return packet
}

func (p *prefetcher) step() {
	n := min(len(*p), prefetchStep)
	cpu.PrefetchForWriting((*p)[:n])
	*p = (*p)[n:]
}
