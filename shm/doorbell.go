package shm

import (
	"errors"
	"net"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// doorbell is the socket that a segment came over. A byte written to it wakes the peer, and
// the kernel closes it when the peer dies.
type doorbell struct {
	socket *net.UnixConn
	fd     int // the socket's descriptor, which is valid until close
	pid    int // the peer's process, or 0 if this PID namespace cannot see it
}

// newDoorbell also returns the peer's user.
func newDoorbell(socket *net.UnixConn) (w doorbell, uid int, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return w, 0, err
	}
	w = doorbell{socket: socket}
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

// wakeIfAsleep must follow a fence, or it may miss a peer that is just falling asleep.
func (d *doorbell) wakeIfAsleep(asleep *atomic.Uint32) {
	if asleep.Load() != 0 {
		d.wakePeer(asleep)
	}
}

var wakeByte = []byte{0}

// wakePeer wakes the peer, unless another call has since it fell asleep. It ignores errors: a full socket will wake the peer anyway, and a broken one
// is noticed by the goroutine that reads it.
func (d *doorbell) wakePeer(asleep *atomic.Uint32) {
	if asleep.Swap(0) != 0 {
		_ = unix.Send(d.fd, wakeByte, unix.MSG_DONTWAIT|unix.MSG_NOSIGNAL)
	}
}

func (d *doorbell) close() { d.socket.Close() }

// listenForWakes turns each byte that the peer writes to a doorbell into a call of Wake. It
// returns when the socket is closed, and reports whether that was at the peer's end.
func listenForWakes(socket *net.UnixConn, sink mtl.Sink) (hungUp bool) {
	for wakeBytes := make([]byte, 64); ; sink.Wake() {
		if _, err := socket.Read(wakeBytes); err != nil {
			return !errors.Is(err, net.ErrClosed)
		}
	}
}
