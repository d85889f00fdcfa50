package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// StallWarning is how long a peer that is alive may do nothing before that is worth a warning.
const StallWarning = 30 * time.Second

// A peer's sockets are tried in order, and the attempts overlap as in RFC 8305. A socket that
// cannot be reached is tried again until the peer timeout, since its network may come back.
const (
	// attemptDelay is how long an attempt may take to connect before the next one starts.
	attemptDelay = 300 * time.Millisecond
	// retryDelay is the pause before a socket is tried again. A try ends after tryTimeout,
	// because the kernel's own retries come further and further apart.
	retryDelay = 250 * time.Millisecond
	tryTimeout = 4 * time.Second
	// A refusal by another host most likely means that the peer has died. Its other
	// sockets then have only refusalGrace to show that it has not.
	refusalGrace = 2 * time.Second
	maxRedials   = 10
)

// attempt is the result of dialing one of a peer's sockets.
type attempt struct {
	socket netip.AddrPort
	conn   *net.TCPConn // on which the peer has authenticated, unless there is an error
	transcript
	err error
}

// FindRoute makes the interface by which a peer is reached the primary one, and reports whether
// that is a change. It dials only if there is a choice. Call it before a [Mesh] has started.
func (l *Listener) FindRoute(ctx context.Context, peer mtl.Peer) (changed bool, err error) {
	if len(l.interfaces) == 1 {
		return false, nil
	}
	theirs, err := l.lookUp(ctx, peer)
	if err != nil {
		return false, err
	}
	// A pause of this process can make a good interface look slow, so it gets a second chance.
	var found Interface
	for range 2 {
		a := l.firstToAnswer(ctx, peer, theirs, forControl)
		if a.err != nil {
			return false, a.err
		}
		i := l.indexOf(a.conn.LocalAddr().(*net.TCPAddr).AddrPort().Addr().Unmap())
		if a.conn.Close(); i < 0 || l.interfaces[i] == l.primary {
			return false, nil
		}
		found = l.interfaces[i]
	}
	l.primary = found
	return true, nil
}

// indexOf returns the index of the interface that has addr, or -1.
func (l *Listener) indexOf(addr netip.Addr) int {
	return slices.IndexFunc(l.interfaces, func(i Interface) bool { return i.Addr == addr })
}

func (l *Listener) dial(ctx context.Context, peer mtl.Peer, purpose byte) (*session, error) {
	theirs, err := l.lookUp(ctx, peer)
	if err != nil {
		return nil, err
	}
	return l.dialAt(ctx, peer, theirs, purpose)
}

// dialAt dials again if the listener hangs up, which it does if either rank is slow or stopped
// in mid-handshake. If the peer has died instead, the next attempt is refused.
func (l *Listener) dialAt(ctx context.Context, peer mtl.Peer, theirs address, purpose byte) (*session, error) {
	for redials := 0; ; redials++ {
		s, err := l.firstToAnswer(ctx, peer, theirs, purpose).complete(ctx)
		if !hungUp(err) || redials == maxRedials {
			return s, err
		}
	}
}

// complete ends the handshake of an attempt that has succeeded so far.
func (a attempt) complete(ctx context.Context) (*session, error) {
	if a.err != nil {
		return nil, a.err
	}
	defer context.AfterFunc(ctx, func() { a.conn.Close() })()
	s := newSession(a.conn, a.transcript)
	if err := s.confirm(s); err != nil {
		a.conn.Close()
		return nil, s.explain(err)
	}
	s.dialed = true
	return s, nil
}

// lookUp gives up when ctx ends, since a launcher may never answer.
func (l *Listener) lookUp(ctx context.Context, peer mtl.Peer) (address, error) {
	var b []byte
	done := make(chan error, 1)
	go func() {
		var err error
		b, err = l.cfg.Lookup(peer)
		done <- err
	}()
	select {
	case err := <-done:
		if err != nil {
			return address{}, fmt.Errorf("looking up its address: %w", err)
		}
		return parseAddress(b)
	case <-ctx.Done():
		return address{}, context.Cause(ctx)
	}
}

// firstToAnswer returns the first attempt on which the peer authenticates, or else one whose
// error describes them all.
func (l *Listener) firstToAnswer(ctx context.Context, peer mtl.Peer, theirs address, purpose byte) attempt {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	connecting, stopConnecting := context.WithTimeout(ctx, l.cfg.Timeout)
	defer stopConnecting()

	results, turn := make(chan attempt), make(chan struct{})
	close(turn)
	for _, socket := range l.inOrder(theirs.sockets) {
		mine, next := turn, make(chan struct{})
		turn = next
		go func() {
			select {
			case <-mine:
			case <-ctx.Done():
			}
			results <- l.try(ctx, connecting, newHello(l.cfg.Self, peer, purpose), theirs, socket, sync.OnceFunc(func() { close(next) }))
		}()
	}
	var winner attempt
	var failures []attempt
	for range theirs.sockets {
		switch a := <-results; {
		case a.err == nil && winner.conn == nil:
			winner = a
			cancel()
		case a.err == nil:
			a.conn.Close()
		default:
			failures = append(failures, a)
			// Hosts often share a private address, at which a rank only reaches its own host.
			if (errors.Is(a.err, unix.ECONNREFUSED) || hungUp(a.err)) && l.indexOf(a.socket.Addr()) < 0 {
				defer time.AfterFunc(refusalGrace, stopConnecting).Stop()
			}
		}
	}
	if winner.conn == nil {
		winner.err = dialError(failures)
	}
	return winner
}

// inOrder puts first the sockets that are on the primary interface's subnet.
func (l *Listener) inOrder(sockets []netip.AddrPort) []netip.AddrPort {
	var first, rest []netip.AddrPort
	for _, s := range sockets {
		if l.primary.subnet.Contains(s.Addr()) {
			first = append(first, s)
		} else {
			rest = append(rest, s)
		}
	}
	return append(first, rest...)
}

// try connects to a socket for as long as connecting lasts. It then waits for the peer to
// authenticate for as long as ctx lasts, since the kernel accepts for a rank that is stopped,
// and the rank answers when it runs again. It calls startNext once it fails or is slow.
func (l *Listener) try(ctx, connecting context.Context, h hello, theirs address, socket netip.AddrPort, startNext func()) (a attempt) {
	defer func() {
		if a.err != nil { // After a success, the next socket could only overtake a better one.
			startNext()
		}
	}()
	slow := time.AfterFunc(attemptDelay, startNext)
	defer slow.Stop()
	defer time.AfterFunc(StallWarning, func() {
		l.cfg.Log.Warn("a peer does not answer: it is stopped, or this address does not lead to it", "peer", h.to, "address", socket)
	}).Stop()

	a.socket = socket
	if a.conn, a.err = connectTCP(connecting, socket, startNext); a.err != nil {
		return a
	}
	slow.Reset(l.handshakeTimeout) // a busy peer is no reason to take a worse network
	defer context.AfterFunc(ctx, func() { a.conn.Close() })()
	if a.err = setKeepalive(a.conn, l.cfg.Timeout); a.err == nil {
		a.transcript, a.err = theirs.challenge(a.conn, h)
	}
	if a.err != nil {
		a.conn.Close()
	}
	return a
}

// connectTCP keeps trying until ctx ends, for as long as the socket is unreachable. It calls
// failed after each such try.
func connectTCP(ctx context.Context, socket netip.AddrPort, failed func()) (*net.TCPConn, error) {
	var last error = unix.ETIMEDOUT
	for {
		dialer := net.Dialer{Timeout: tryTimeout}
		conn, err := dialer.DialTCP(ctx, "tcp", netip.AddrPort{}, socket)
		switch {
		case err != nil && ctx.Err() != nil:
			return nil, last
		case !unreachable(err):
			return conn, err
		}
		last = err
		failed()
		select {
		case <-time.After(retryDelay):
		case <-ctx.Done():
			return nil, last
		}
	}
}

// dialError names each socket and its failure. It advises another interface only if one could
// help, which is not so on loopback, nor when this rank has run out of something.
func dialError(failures []attempt) error {
	if i := slices.IndexFunc(failures, func(a attempt) bool { return exhausted(a.err) }); i >= 0 {
		return fmt.Errorf("cannot connect to it at %v: %w", failures[i].socket, cause(failures[i].err))
	}
	err := fmt.Errorf("cannot reach it at %v: %w", failures[0].socket, cause(failures[0].err))
	for _, a := range failures[1:] {
		err = fmt.Errorf("%w; nor at %v: %w", err, a.socket, cause(a.err))
	}
	if failures[0].socket.Addr().IsLoopback() {
		return err
	}
	return fmt.Errorf("%w; if it is running, %s", err, interfaceAdvice)
}
