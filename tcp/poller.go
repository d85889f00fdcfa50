package tcp

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

const (
	// maxUnwatched is the most sockets that a poll simply tries. With so few, that is quicker
	// than to ask epoll first, and a packet need not pass through epoll when it arrives.
	maxUnwatched = 2
	maxEvents    = 64
)

// poller finds the sockets that are worth a system call. Its epoll set holds
// them if they are many, or while the link is armed.
type poller struct {
	ports    []*port
	byFD     map[int32]*port
	set      int
	notifier *mesh.Notifier
	armed    bool

	events [maxEvents]unix.EpollEvent
	ready  []*port
}

func (w *poller) open(wake func()) (err error) {
	if w.set, err = unix.EpollCreate1(unix.EPOLL_CLOEXEC); err != nil {
		return os.NewSyscallError("epoll_create1", err)
	}
	if w.notifier, err = mesh.NewNotifier(wake, w.set); err != nil {
		unix.Close(w.set)
	}
	w.byFD = make(map[int32]*port)
	return err
}

func (w *poller) close() {
	w.notifier.Close()
	unix.Close(w.set)
}

func (w *poller) many() bool { return len(w.ports) > maxUnwatched }

func (w *poller) add(p *port) {
	w.ports, w.byFD[int32(p.fd)] = append(w.ports, p), p
	w.updateIfFew()
	w.update(p)
}

func (w *poller) remove(p *port) {
	w.watch(p, 0)
	delete(w.byFD, int32(p.fd))
	w.ports = slices.DeleteFunc(w.ports, func(q *port) bool { return q == p })
	w.updateIfFew()
}

// updateIfFew follows a change in the number of sockets, or in armed. Neither matters to many sockets.
func (w *poller) updateIfFew() {
	if len(w.ports) <= maxUnwatched+1 {
		for _, p := range w.ports {
			w.update(p)
		}
	}
}

// update makes the set watch for what the port now waits for.
func (w *poller) update(p *port) {
	var events uint32
	if (w.armed || w.many()) && !p.in.ended {
		if events = unix.EPOLLIN; p.full {
			events |= unix.EPOLLOUT
		}
	}
	w.watch(p, events)
}

func (w *poller) watch(p *port, events uint32) {
	op := unix.EPOLL_CTL_MOD
	switch {
	case events == p.watched:
		return
	case events == 0:
		op = unix.EPOLL_CTL_DEL
	case p.watched == 0:
		op = unix.EPOLL_CTL_ADD
	}
	if err := unix.EpollCtl(w.set, op, p.fd, &unix.EpollEvent{Events: events, Fd: int32(p.fd)}); err != nil {
		p.conn.Fail(os.NewSyscallError("epoll_ctl", err))
		return
	}
	p.watched = events
}

// readable returns the ports that may have something to read. It also notes those that have room again.
func (w *poller) readable() []*port {
	if w.armed {
		w.disarm()
	}
	if !w.many() {
		return w.ports
	}
	w.ready = w.ready[:0]
	for _, e := range w.events[:pollSet(w.set, w.events[:])] {
		p := w.byFD[e.Fd]
		if e.Events&unix.EPOLLOUT != 0 {
			p.setFull(false)
		}
		if e.Events != unix.EPOLLOUT {
			w.ready = append(w.ready, p)
		}
	}
	return w.ready
}

// mayBeWritable is false for a full socket of which the set will tell.
func (w *poller) mayBeWritable(p *port) bool { return !p.full || !w.many() }

func (w *poller) arm() mtl.Rest {
	w.armed = true
	w.updateIfFew()
	if w.notifier.Arm() != nil {
		return mtl.Nap
	}
	return mtl.Sleep
}

func (w *poller) disarm() {
	w.armed = false
	if w.updateIfFew(); w.many() {
		_ = w.notifier.Disarm() // A failure costs one needless wake-up.
	}
}
