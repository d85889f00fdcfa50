package pml

import (
	"time"

	"github.com/weft-hpc/weft/mtl"
)

const (
	// While the program calls in, the transport is not armed, so that its peers
	// pay for no wake-ups. The background goroutine then looks in on a timer,
	// and less often while it keeps finding a waiter at work.
	shortTick = time.Millisecond
	longTick  = 8 * time.Millisecond

	shortNap  = 50 * time.Microsecond
	longNap   = 10 * time.Millisecond
	stallTick = 250 * time.Millisecond // how often sleeping waiters are looked over
	pieceGap  = 50 * time.Microsecond  // how long the next piece of a transfer is worth waiting for
)

// progress is the state of the background goroutine, which moves messages while
// the program does something else.
type progress struct {
	bell    chan struct{}
	stopped chan struct{}
	timer   *time.Timer
	tick    time.Duration
	resting bool // the transport is armed, and has not been polled since
	stirred bool // the program called in since the last look

	misses    uint   // looks that found the lock taken
	movesSeen uint64 // at the last look

	lastMoves uint64
	lastMove  time.Time
}

func (p *progress) prepareBackground() {
	p.bell, p.stopped = make(chan struct{}, 1), make(chan struct{})
	p.timer, p.tick = time.NewTimer(shortTick), shortTick
}

// ring wakes the background goroutine. It needs no lock.
func (p *progress) ring() {
	select {
	case p.bell <- struct{}{}:
	default:
	}
}

func (p *progress) resume() {
	p.resting, p.tick = false, shortTick
	p.timer.Reset(p.tick)
}

func (e *Engine) background() {
	defer close(e.stopped)
	defer e.timer.Stop()
	for closed := false; !closed; {
		select {
		case <-e.bell:
			e.lock()
		case due := <-e.timer.C:
			if e.procs.woke(due); !e.lookIn() {
				continue
			}
		}
		if !e.closed && (!e.cfg.Manual || e.closing || !e.parked.Empty()) {
			e.tend()
		}
		closed = e.closed
		e.mu.Unlock()
	}
}

// lookIn takes the lock, unless the program is at work in the engine. Waiting for the
// lock then would only slow it down, so that is done once in a while.
func (e *Engine) lookIn() bool {
	if e.mu.TryLock() {
		return true
	}
	if e.misses++; e.misses%uint(stallTick/longTick) != 0 {
		e.timer.Reset(longTick)
		return false
	}
	e.lock()
	return true
}

// tend does what the program's own calls have left undone, and sets the timer.
func (e *Engine) tend() {
	e.resting = false
	e.lookOverWaiters()
	polled := e.moves != e.movesSeen && e.stirred && e.parked.Empty() && e.selectors == 0
	if e.movesSeen = e.moves; e.attended() || polled {
		e.stirred = false
		e.tick = min(2*e.tick, longTick)
		e.timer.Reset(e.tick)
		return
	}
	moved := e.catchUp()
	e.movesSeen = e.moves
	if e.closed || e.resting {
		return
	}
	active := e.stirred && e.parked.Empty() && e.selectors == 0
	e.stirred = false
	switch {
	case e.attended() || active:
		e.resume()
	case moved && !e.parked.Empty():
		e.resume()
		e.handOver() // more may follow, and a waiter will spin for it
	case !e.rest():
		e.ring()
	}
}

// catchUp polls until nothing moves or a waiter takes over. In the midst of a long
// message it lingers, as sleeping between pieces would cost a preemption for each.
func (e *Engine) catchUp() (moved bool) {
	var lastPiece time.Time
	for !e.attended() && !e.resting {
		pieces := e.pieces
		e.flush()
		if e.poll() > 0 {
			moved = true
		} else if time.Since(lastPiece) > pieceGap {
			break
		}
		if e.pieces != pieces {
			lastPiece = time.Now()
		}
		if e.lockers.Load() > 0 {
			e.mu.Unlock()
			makeWay()
			e.lock()
		}
	}
	return moved
}

// rest arms the transport and leaves it to the background goroutine. It reports
// false if there is work instead.
func (e *Engine) rest() bool {
	if e.closed {
		return false
	}
	if e.flush(); e.poll() > 0 {
		return false
	}
	rest := e.transport.Arm()
	switch {
	case rest == mtl.Busy:
		return false
	case rest == mtl.Nap:
		e.timer.Reset(e.napLength())
	case e.polling || !e.parked.Empty() || len(e.unwatched) > 0:
		e.timer.Reset(stallTick)
	default:
		e.timer.Stop()
	}
	e.resting = true
	return true
}

// napLength grows with the silence, so that a long wait costs little and a short
// one is not made much longer.
func (e *Engine) napLength() time.Duration {
	if e.moves != e.lastMoves {
		e.lastMoves, e.lastMove = e.moves, time.Now()
	}
	return min(max(time.Since(e.lastMove)/8, shortNap), longNap)
}
