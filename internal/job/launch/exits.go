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
	ranks chan int // gets the index of each
}

func newExitWatcher(size int) (*exitWatcher, error) {
	epoll, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	return &exitWatcher{epoll: epoll, ranks: make(chan int, size)}, nil
}

func (w *exitWatcher) add(r *rank) error {
	event := unix.EpollEvent{Events: unix.EPOLLIN | unix.EPOLLONESHOT, Fd: int32(r.index)}
	if err := unix.EpollCtl(w.epoll, unix.EPOLL_CTL_ADD, r.pidfd, &event); err != nil {
		return fmt.Errorf("cannot watch its pidfd, which takes Linux 5.3 or later: %w", err)
	}
	return nil
}

// watch returns once it has reported count exits.
func (w *exitWatcher) watch(count int) {
	for events := make([]unix.EpollEvent, 64); count > 0; {
		n, _ := unix.EpollWait(w.epoll, events, -1) // it fails only with EINTR
		for _, event := range events[:max(n, 0)] {
			w.ranks <- int(event.Fd)
			count--
		}
	}
}

func (w *exitWatcher) close() { unix.Close(w.epoll) }
