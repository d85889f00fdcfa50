package mesh

import (
	"os"

	"golang.org/x/sys/unix"
)

// Notifier calls a function when a descriptor is readable, at most once for each
// descriptor and Arm. Given straight to Go's netpoller, a device's descriptor would
// wake a thread for every message of a busy link. So it sits in an epoll set of
// our own, as a one-shot, and the netpoller watches the set.
type Notifier struct {
	set  *os.File
	fd   int
	fds  []int
	done chan struct{}
}

// NewNotifier returns a notifier that is not armed. It neither reads nor closes fds.
func NewNotifier(wake func(), fds ...int) (*Notifier, error) {
	fd, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("epoll_create1", err)
	}
	n := &Notifier{fd: fd, fds: fds, done: make(chan struct{})}
	if err = unix.SetNonblock(fd, true); err == nil { // or os.NewFile would not poll it
		err = n.control(unix.EPOLL_CTL_ADD, unix.EPOLLONESHOT)
	}
	if err != nil {
		unix.Close(fd)
		return nil, err
	}
	n.set = os.NewFile(uintptr(fd), "notifier")
	raw, err := n.set.SyscallConn()
	if err != nil {
		n.set.Close()
		return nil, err
	}
	go func() {
		defer close(n.done)
		events := make([]unix.EpollEvent, max(len(fds), 1))
		_ = raw.Read(func(fd uintptr) bool { // ends when the set is closed
			if ready, _ := unix.EpollWait(int(fd), events, 0); ready != 0 {
				wake()
			}
			return false
		})
	}()
	return n, nil
}

// Arm asks for a call as soon as a descriptor is readable, which may be now.
func (n *Notifier) Arm() error { return n.control(unix.EPOLL_CTL_MOD, unix.EPOLLIN|unix.EPOLLONESHOT) }

// Disarm takes back an Arm. A call that is already on its way is still made.
func (n *Notifier) Disarm() error { return n.control(unix.EPOLL_CTL_MOD, unix.EPOLLONESHOT) }

func (n *Notifier) control(op int, events uint32) error {
	for _, fd := range n.fds {
		if err := unix.EpollCtl(n.fd, op, fd, &unix.EpollEvent{Events: events}); err != nil {
			return os.NewSyscallError("epoll_ctl", err)
		}
	}
	return nil
}

// Close returns once no more calls will be made.
func (n *Notifier) Close() {
	n.set.Close()
	<-n.done
}
