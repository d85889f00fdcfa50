package mesh

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// KeySize is the length of the keys of a [Stream].
const KeySize = 32

// StreamPort is implemented by a [Port] that needs no device, but a second TCP connection to
// the peer. The rank that dialed the control connection dials that too, at the same address.
type StreamPort interface {
	// Adopt is called after Join, on the same goroutine. The port then owns the
	// socket, even if it returns an error.
	Adopt(Stream) error
}

// Stream is a TCP connection on which both ranks have authenticated.
type Stream struct {
	// FD is a nonblocking socket that Go's poller does not watch.
	FD int
	// The keys are nil unless the mesh is encrypted. Each serves one direction of this
	// stream and nothing else, and the port must protect all its bytes with them.
	SendKey, ReceiveKey []byte
}

// maxKeepaliveProbes is the most that the kernel allows.
const maxKeepaliveProbes = 127

// openStream gives a port its stream.
func (c *controlConn) openStream(control *session, port StreamPort) (err error) {
	var stream Stream
	if stream.SendKey, stream.ReceiveKey, err = control.exportKeys(); err != nil {
		return err
	}
	connect := c.acceptStream
	if control.dialed {
		connect = c.dialStream
	}
	socket, err := connect(control)
	if err != nil {
		return err
	}
	defer socket.Close()
	if stream.FD, err = detach(socket); err != nil {
		return ExplainFileLimit(err)
	}
	return port.Adopt(stream)
}

func (c *controlConn) dialStream(control *session) (*net.TCPConn, error) {
	theirs := address{control.listener.secret, []netip.AddrPort{control.socket.RemoteAddr().(*net.TCPAddr).AddrPort()}}
	s, err := c.owner.listener.dialAt(c.ctx, c.peer, theirs, forStream)
	if err != nil {
		return nil, err
	}
	if _, err := control.Write([]byte{streamDialed}); err != nil {
		s.socket.Close()
		return nil, control.explain(err)
	}
	return s.socket, nil
}

// acceptStream waits on the control connection first, where it would notice the dialer's death.
func (c *controlConn) acceptStream(control *session) (*net.TCPConn, error) {
	if err := expect(control, nil, streamDialed); err != nil {
		return nil, control.explain(err)
	}
	select {
	case socket := <-c.streams:
		return socket, nil
	case <-c.ctx.Done():
		return nil, c.ctx.Err()
	}
}

// offerStream holds an accepted stream until acceptStream takes it.
func (c *controlConn) offerStream(socket *net.TCPConn) {
	select {
	case c.streams <- socket:
	case <-c.ctx.Done():
		socket.Close()
	}
}

// detach returns a second descriptor of the socket, and takes its timeouts away. They would also
// end a connection to a rank that only does not read, so the control connection alone judges
// the peer. Keepalive probes go on, so that firewalls remember the connection.
func detach(socket *net.TCPConn) (fd int, err error) {
	raw, err := socket.SyscallConn()
	if err != nil {
		return -1, err
	}
	closed := raw.Control(func(original uintptr) {
		err = os.NewSyscallError("setsockopt", errors.Join(
			unix.SetsockoptInt(int(original), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, 0),
			unix.SetsockoptInt(int(original), unix.IPPROTO_TCP, unix.TCP_KEEPCNT, maxKeepaliveProbes)))
		if err == nil {
			fd, err = unix.FcntlInt(original, unix.F_DUPFD_CLOEXEC, 0)
		}
	})
	return fd, errors.Join(closed, err)
}

// streamEndGrace is how long the control connection has to say why a stream has ended.
const streamEndGrace = time.Second

// StreamEnded reports that the stream has been closed or reset. If the peer has died, closed or given
// this rank up, the control connection soon says so. Otherwise the peer is lost for this reason.
func (c *Conn) StreamEnded(why error) {
	control := c.control
	control.owner.running.Go(func() {
		select {
		case <-time.After(streamEndGrace):
			control.owner.post(event{control: control, loss: loss{why: why}})
		case <-control.ctx.Done():
		}
	})
}
