package progress

import (
	"sync"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/sys/cpu"
)

// lock is a mutex with two things that sync.Mutex lacks. Its holder can see that another
// goroutine wants it, which a poller must. And a flag can send its users down their slow
// paths, so that a call of the program with nothing to attend to costs one compare-and-swap
// at each end, which the compiler inlines. [Driver.Enter] and [Driver.Leave] are those fast paths.
type lock struct {
	state    atomic.Uint32
	queue    sync.Mutex    // Its holder is the next in line.
	released chan struct{} // The next in line sleeps on this.
}

// These are the parts of a lock's state.
const (
	locked        = 1 << iota
	forceSlowPath // The fast paths fail.
	reserved      // The next in line has been passed over, and no other may take the lock before it.
	contender     // One is added for each goroutine that waits for the lock.
)

// lockSpins is how often the next in line tries before it sleeps. A poller steps aside within that time.
const lockSpins = 100

func (l *lock) init() { l.released = make(chan struct{}, 1) }

// contended reports whether some goroutine waits for the lock.
func (l *lock) contended() bool { return l.state.Load() >= contender }

// forceSlowUnlock makes the holder's fast unlock fail.
func (l *lock) forceSlowUnlock() { l.state.Or(forceSlowPath) }

func (l *lock) tryLock() bool {
	s := l.state.Load()
	return s&(locked|reserved) == 0 && l.state.CompareAndSwap(s, s|locked)
}

func (l *lock) lock() {
	if l.tryLock() {
		return
	}
	l.state.Add(contender)
	l.queue.Lock()
	defer l.queue.Unlock()
	for slept := false; !l.spinAsNextInLine(); slept = true {
		if slept {
			l.state.Or(reserved)
		}
		<-l.released
	}
}

func (l *lock) spinAsNextInLine() (acquired bool) {
	for spins := 0; ; spins++ {
		s := l.state.Load()
		switch {
		case s&locked == 0 && l.state.CompareAndSwap(s, (s|locked)&^reserved-contender):
			return true
		case s&locked != 0 && spins >= lockSpins:
			return false // The holder will see the contender as it unlocks.
		}
		cpu.Pause()
	}
}

// unlock releases the lock, and says whether the fast paths are to fail from now on.
func (l *lock) unlock(slow bool) {
	var flag uint32
	if slow {
		flag = forceSlowPath
	}
	s := l.state.Load()
	for !l.state.CompareAndSwap(s, s&^(locked|forceSlowPath)|flag) {
		s = l.state.Load()
	}
	if s >= contender {
		select {
		case l.released <- struct{}{}:
		default:
		}
	}
}
