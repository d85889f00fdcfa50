package shm

import "github.com/weft-hpc/weft/internal/sys/cpu"

const (
	aheadFrom = 512      // a shorter packet gains nothing
	aheadStep = 4 * line // more at once would hold up the packet that a poller awaits
)

// ahead is where another packet like the last one written would go. Polls that find
// nothing fetch it for writing, which saves up to a tenth of the latency from 1 to 32 KiB.
// It is only ever prefetched, so it may outlive its mapping.
type ahead []byte

func (a *ahead) expect(w *writer, n int) {
	if *a = nil; n >= aheadFrom && w.fits(n) {
		*a, _ = w.place(w.bytesUsed, n)
	}
}

func (a *ahead) fetchSome() {
	n := min(len(*a), aheadStep)
	cpu.PrefetchForWriting((*a)[:n])
	*a = (*a)[n:]
}
