package launch

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"
)

// An exitWatcher reports the ranks that exit, in the order in which they did.
// epoll keeps that order, and takes one thread however many ranks there are.
type exitWatcher struct {
	epoll int
	event int      // an eventfd that ends watch. It has the process id 0.
	pids  chan int // gets the process id of each
}

func newExitWatcher() (*exitWatcher, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	w := &exitWatcher{epoll: epoll, pids: make(chan int)}
	if w.event, err = unix.Eventfd(0, unix.EFD_CLOEXEC); err == nil {
		err = w.watchFD(w.event, 0)
	}
	if err != nil {
		w.close()
		return nil, os.NewSyscallError("eventfd", err)
	}
	return w, nil
}

func (w *exitWatcher) watchFD(fd, pid int) error {
	return unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, fd, &unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(pid)})
}

func (w *exitWatcher) add(r *rank) error {
	if err := w.watchFD(r.pidfd, r.pid); err != nil {
		return fmt.Errorf("cannot watch its pidfd, which takes Linux 5.3 or later: %w", err)
	}
	return nil
}

// watch returns after stop.
func (w *exitWatcher) watch() {
	for events := make([]unix.EpollEvent, 64); ; {
		n, _ := unix.EpollWait(w.epoll, events, -1) // it fails only with EINTR
		for _, event := range events[:max(n, 0)] {
			if event.Fd == 0 {
				return
			}
			w.pids <- int(event.Fd)
		}
	}
}

// stop is called once every exit has been received.
func (w *exitWatcher) stop() {
	_, _ = unix.Write(w.event, []byte{1, 0, 0, 0, 0, 0, 0, 1}) // This is above zero in either byte order.
}

func (w *exitWatcher) close() {
	unix.Close(w.event)
	unix.Close(w.epoll)
}
