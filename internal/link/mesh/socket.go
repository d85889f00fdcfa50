package mesh

import (
	"errors"
	"fmt"
	"io"
	"net"
	"time"

	"golang.org/x/sys/unix"
)

var errHungUp = errors.New("the process there hung up or ended")

// probePeriod is the time between keepalive probes. The kernel wants whole seconds.
func probePeriod(timeout time.Duration) time.Duration {
	return min(max(timeout/8, time.Second), time.Hour).Truncate(time.Second)
}

// setKeepalive has the kernel probe an idle connection, and fail it once the other host has
// been silent for timeout.
func setKeepalive(conn *net.TCPConn, timeout time.Duration) error {
	every := probePeriod(timeout)
	if err := conn.SetKeepAliveConfig(net.KeepAliveConfig{Enable: true, Idle: every, Interval: every}); err != nil {
		return err
	}
	raw, err := conn.SyscallConn()
	if err != nil {
		return err
	}
	var set error
	err = raw.Control(func(fd uintptr) {
		set = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(min(timeout.Milliseconds(), 1<<31-1)))
	})
	return errors.Join(err, set)
}

// tcpRTOMaxMS is the socket option TCP_RTO_MAX_MS, which package unix lacks.
const tcpRTOMaxMS = 44

// limitBackoff has the kernel retransmit at least as often as it probes. Otherwise the last try
// before the timeout may come when only half of that has passed, and miss a network that heals later.
// Linux has the option from 6.15. It refuses a limit above its own, which then needs no lowering.
func limitBackoff(conn *net.TCPConn, timeout time.Duration) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only once the connection is closed
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, tcpRTOMaxMS, int(probePeriod(timeout).Milliseconds()))
		})
	}
}

func hungUp(err error) bool {
	return errors.Is(err, errHungUp) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
}

// unreachable reports whether err says that packets do not reach the peer's host at present.
func unreachable(err error) bool {
	var timeout net.Error
	return errors.As(err, &timeout) && timeout.Timeout() ||
		errors.Is(err, unix.EHOSTUNREACH) || errors.Is(err, unix.EHOSTDOWN) ||
		errors.Is(err, unix.ENETUNREACH) || errors.Is(err, unix.ENETDOWN)
}

// exhausted reports whether err says that this process or host has run out of something.
func exhausted(err error) bool {
	return errors.Is(err, unix.EMFILE) || errors.Is(err, unix.ENFILE) || errors.Is(err, unix.ENOMEM) ||
		errors.Is(err, unix.ENOBUFS) || errors.Is(err, unix.EADDRINUSE) || errors.Is(err, unix.EADDRNOTAVAIL)
}

// ExplainFileLimit adds the cure to an error that comes from a limit on open files. It returns
// any other error as it is.
func ExplainFileLimit(err error) error {
	switch {
	case errors.Is(err, unix.EMFILE):
		return fmt.Errorf("%w; raise this process's limit with `ulimit -n`", err)
	case errors.Is(err, unix.ENFILE):
		return fmt.Errorf("%w; raise this host's limit with `sysctl fs.file-max`", err)
	}
	return err
}

// cause says what a socket's error means for the peer.
func cause(err error) error {
	if op := (*net.OpError)(nil); errors.As(err, &op) {
		err = op.Err
	}
	switch {
	case hungUp(err):
		return errHungUp
	case unreachable(err):
		return fmt.Errorf("%w (%w; WEFT_PEER_TIMEOUT sets the wait)", ErrUnreachable, err)
	}
	return ExplainFileLimit(err)
}
