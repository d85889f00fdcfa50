package rendezvous

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

const (
	// maxStrangers is how many handshakes may be under way beyond one for each member. When
	// another connection comes, the oldest is dropped, so those that say nothing keep nobody out.
	maxStrangers = 256
	// maxHandshakeBytes is several times what a member sends in its handshake.
	maxHandshakeBytes = 8 << 10
	// handshakeTime allows for a coordinator that thousands of members call at once.
	handshakeTime = 30 * time.Second
)

// An acceptor listens for members, and hands on those that prove to hold the token.
type acceptor struct {
	listener net.Listener
	tls      *tls.Config
	limit    int // of pending
	running  sync.WaitGroup

	mu      sync.Mutex
	pending []net.Conn // in their handshakes, oldest first
	closed  bool
	failed  int // handshakes that ended in an error
}

func listen(ctx context.Context, cfg Config, security *tls.Config) (*acceptor, error) {
	const spare = 32
	var files unix.Rlimit
	if need := uint64(cfg.Members + spare); unix.Getrlimit(unix.RLIMIT_NOFILE, &files) == nil && files.Cur < need {
		return nil, fmt.Errorf("%s needs %d open files, and the limit is %d: raise it with ulimit -n", cfg.name(0), need, files.Cur)
	}
	options := net.ListenConfig{KeepAliveConfig: keepAlive(cfg.silenceLimit()), Control: failAfterSilence(cfg.silenceLimit())}
	options.SetMultipathTCP(false) // Its sockets lack TCP_USER_TIMEOUT.
	host, port, _ := net.SplitHostPort(cfg.Address)
	listener, err := options.Listen(ctx, "tcp", net.JoinHostPort(hostToBind(host), port))
	if errors.Is(err, unix.EADDRNOTAVAIL) { // The address may be that of a router, which forwards the port.
		listener, err = options.Listen(ctx, "tcp", ":"+port)
	}
	switch {
	case errors.Is(err, unix.EADDRINUSE):
		return nil, fmt.Errorf("port %s is in use: choose another, or end the process that has it, which may be a second %s", port, cfg.name(0))
	case errors.Is(err, unix.EACCES):
		return nil, fmt.Errorf("%w: choose a port above 1023", err)
	case err != nil:
		return nil, err
	}
	return &acceptor{listener: listener, tls: security, limit: cfg.Members + maxStrangers}, nil
}

// hostToBind returns "", which means every address, for a host's name. The name may not
// resolve yet, or may resolve to loopback on this host alone.
func hostToBind(host string) string {
	if host == "localhost" {
		return "127.0.0.1"
	}
	if _, err := netip.ParseAddr(host); err != nil {
		return ""
	}
	return host
}

// start calls serve, on a goroutine of its own, with each connection that is authenticated.
func (a *acceptor) start(serve func(*conn)) {
	a.running.Go(func() {
		for {
			socket, err := a.listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			} else if err != nil { // This process has run out of descriptors or memory.
				a.dropOldest(1)
				time.Sleep(time.Millisecond)
				continue
			}
			a.dropOldest(a.limit)
			a.add(socket)
			a.running.Go(func() {
				if c := a.authenticate(socket); c != nil {
					serve(c)
				}
			})
		}
	})
}

// dropOldest ends the oldest handshake, if at least so many are under way.
func (a *acceptor) dropOldest(atLeast int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if len(a.pending) >= atLeast {
		a.pending[0].Close()
		a.pending = slices.Delete(a.pending, 0, 1)
	}
}

func (a *acceptor) add(socket net.Conn) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.pending = append(a.pending, socket); a.closed {
		socket.Close()
	}
}

// authenticate returns nil, having closed the socket, if the handshake fails.
func (a *acceptor) authenticate(socket net.Conn) *conn {
	limited := &limitedConn{Conn: socket, left: maxHandshakeBytes}
	secured := tls.Server(limited, a.tls)
	err := errors.Join(socket.SetDeadline(time.Now().Add(handshakeTime)), secured.Handshake(), socket.SetDeadline(time.Time{}))
	limited.lifted = true

	a.mu.Lock()
	defer a.mu.Unlock()
	if i := slices.Index(a.pending, socket); i >= 0 {
		a.pending = slices.Delete(a.pending, i, i+1)
	}
	if err != nil {
		a.failed++
		socket.Close()
		return nil
	}
	return &conn{Conn: secured}
}

func (a *acceptor) failedHandshakes() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.failed
}

// close frees the port, and ends the handshakes that are under way.
func (a *acceptor) close() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.closed = true
	a.listener.Close()
	for _, socket := range a.pending {
		socket.Close()
	}
}

// A limitedConn lets only so many bytes be read, until the limit is lifted.
type limitedConn struct {
	net.Conn
	left   int
	lifted bool
}

func (c *limitedConn) Read(p []byte) (int, error) {
	if c.lifted {
		return c.Conn.Read(p)
	}
	if c.left == 0 {
		return 0, errors.New("the handshake is too long")
	}
	n, err := c.Conn.Read(p[:min(len(p), c.left)])
	c.left -= n
	return n, err
}
