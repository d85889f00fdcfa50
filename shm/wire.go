package shm

import (
	"net"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// wire is the socket that a segment came over.
type wire struct {
	socket *net.UnixConn
	fd     int // socket's, valid until close
	pid    int // the peer's, or 0 if this PID namespace cannot see it
}

// newWire also returns the peer's user.
func newWire(socket *net.UnixConn) (w wire, uid int, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return w, 0, err
	}
	w = wire{socket: socket}
	if closed := raw.Control(func(fd uintptr) {
		var cred *unix.Ucred
		if cred, err = unix.GetsockoptUcred(int(fd), unix.SOL_SOCKET, unix.SO_PEERCRED); err == nil {
			w.fd, w.pid, uid = int(fd), int(cred.Pid), int(cred.Uid)
		}
	}); closed != nil {
		return w, 0, closed
	}
	return w, uid, err
}

func (w *wire) ringIfAsleep(asleep *atomic.Uint32) {
	if asleep.Load() != 0 {
		w.ring(asleep)
	}
}

var ding = []byte{0}

// ring ignores errors: a full socket will wake the peer anyway, and a broken one
// is noticed by the goroutine that reads it.
func (w *wire) ring(asleep *atomic.Uint32) {
	if asleep.Swap(0) != 0 {
		_ = unix.Send(w.fd, ding, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	}
}

func (w *wire) close() { w.socket.Close() }
