package pml

import (
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// waitPredictor guesses whether the program will wait for a nonblocking send right after it has
// started it, as it did the last time. If so, the message may be streamed. If the program is to
// compute first, only a read lets the receiver finish meanwhile.
type waitPredictor struct {
	lastStart   time.Duration // It is zero once a wait has followed that start.
	waitsAtOnce bool
}

// atOnce is the longest time from a start to a wait, or to the next start, that counts as at once.
const atOnce = 50 * time.Microsecond

// noteStart records the start of a nonblocking rendezvous, and returns the guess.
func (w *waitPredictor) noteStart() (waitsAtOnce bool) {
	now := cpu.Now()
	if w.lastStart != 0 && now-w.lastStart > atOnce {
		w.waitsAtOnce = false
	}
	w.lastStart = now
	return w.waitsAtOnce
}

func (w *waitPredictor) noteWait() {
	w.waitsAtOnce, w.lastStart = cpu.Now()-w.lastStart <= atOnce, 0
}
