package mesh

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/mtl"
)

// StallWarning is how long a peer that is alive may do nothing before that is worth a warning.
const StallWarning = 30 * time.Second

const (
	defaultTimeout = time.Minute
	// A caller has this long to prove itself, and only so many are heard at once, so
	// that strangers hold few descriptors. A member that was too slow calls again.
	defaultPatience = 5 * time.Second
	maxCallers      = 256
	maxRedials      = 10
)

// lifelines is the part of a mesh that runs on goroutines.
type lifelines struct {
	cfg      mtl.Config
	card     card
	listener *net.TCPListener
	patience time.Duration
	newPort  func(mtl.Peer) (Port, error)
	wake     func()

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
	closing atomic.Bool

	events list.Inbox[event]
	mu     sync.Mutex
	lines  map[mtl.Peer]*line
}

// event is news for [Mesh.Poll]: a loss if it has one, else a joined port if it has
// one, else that the peer is ready. The port now belongs to the receiver. An event
// with no line says that it is time for an audit.
type event struct {
	line    *line
	port    Port
	cookies cookies
	loss    loss
}

func listen(cfg mtl.Config, at Interface, newPort func(mtl.Peer) (Port, error)) (*lifelines, error) {
	listener, err := net.ListenTCP("tcp", net.TCPAddrFromAddrPort(netip.AddrPortFrom(at.Addr, 0)))
	if err != nil {
		return nil, fmt.Errorf("listening on %v: %w; %s", at, err, chooseAnother)
	}
	if cfg.Timeout <= 0 {
		cfg.Timeout = defaultTimeout
	}
	if cfg.Log == nil {
		cfg.Log = slog.Default()
	}
	s := &lifelines{cfg: cfg, listener: listener, patience: defaultPatience, newPort: newPort, lines: make(map[mtl.Peer]*line)}
	s.card.secret = [secretSize]byte(random(secretSize))
	s.card.at = netip.AddrPortFrom(at.Addr, listener.Addr().(*net.TCPAddr).AddrPort().Port())
	s.ctx, s.cancel = context.WithCancel(context.Background())
	return s, nil
}

func (s *lifelines) start(wake func()) {
	s.wake = wake
	s.running.Go(s.acceptAll)
}

func (s *lifelines) close() {
	s.cancel()
	s.listener.Close()
	s.running.Wait()
}

func (s *lifelines) post(e event) {
	s.events.Post(e)
	if !s.closing.Load() {
		s.wake()
	}
}

// line returns a peer's line, and whether this is its first use.
func (s *lifelines) line(peer mtl.Peer) (*line, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if l := s.lines[peer]; l != nil {
		return l, false
	}
	l := &line{all: s, peer: peer, attached: make(chan struct{}), opened: make(chan struct{})}
	l.ctx, l.cancel = context.WithCancel(s.ctx)
	s.lines[peer] = l
	return l, true
}

func (s *lifelines) connect(to mtl.Peer) *line {
	l, first := s.line(to)
	switch {
	case first && to == s.cfg.Self:
		s.running.Go(l.loopBack)
	case first:
		s.running.Go(func() {
			if conn, err := s.call(l); err != nil {
				l.failUnpaired(err)
			} else {
				l.run(conn)
			}
		})
	}
	return l
}

// call returns a connection on which the peer and this rank have proved themselves.
func (s *lifelines) call(l *line) (*net.TCPConn, error) {
	address, err := s.lookup(l)
	if err != nil {
		return nil, fmt.Errorf("looking up its address: %w", err)
	}
	theirs, err := parseCard(address)
	if err != nil {
		return nil, err
	}
	for redials := 0; ; redials++ {
		began := time.Now()
		dialer := net.Dialer{Timeout: s.cfg.Timeout}
		conn, err := dialer.DialTCP(l.ctx, "tcp", netip.AddrPort{}, theirs.at)
		if err == nil {
			if err = s.greet(l, conn, theirs); err == nil {
				return conn, nil
			}
			conn.Close()
			// If either rank was stopped meanwhile, the listener has lost patience.
			if hungUp(err) && time.Since(began) >= s.patience/2 && redials < maxRedials {
				continue
			}
		}
		return nil, fmt.Errorf("cannot reach it at %v: %w; if it is running, %s", theirs.at, cause(err), chooseAnother)
	}
}

// lookup gives up when the line ends, since a launcher may never answer.
func (s *lifelines) lookup(l *line) ([]byte, error) {
	var address []byte
	done := make(chan error, 1)
	go func() {
		var err error
		address, err = s.cfg.Lookup(l.peer)
		done <- err
	}()
	select {
	case err := <-done:
		return address, err
	case <-l.ctx.Done():
		return nil, l.ctx.Err()
	}
}

// greet has no deadline: a stopped rank's kernel accepts the call, and it answers
// when it runs again.
func (s *lifelines) greet(l *line, conn *net.TCPConn, theirs card) error {
	defer context.AfterFunc(l.ctx, func() { conn.Close() })()
	defer time.AfterFunc(StallWarning, func() {
		s.cfg.Log.Warn("a peer's address takes calls but does not answer: the rank is stopped, or another process listens there",
			"peer", l.peer, "address", theirs.at, "cure", chooseAnother)
	}).Stop()
	if err := watch(conn, s.cfg.Timeout); err != nil {
		return err
	}
	return theirs.greet(conn, s.cfg.Self, l.peer)
}

func (s *lifelines) acceptAll() {
	callers := make(chan struct{}, maxCallers)
	var warn sync.Once
	for s.ctx.Err() == nil {
		conn, err := s.listener.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			warn.Do(func() { s.cfg.Log.Warn("cannot take a peer's call, and will keep trying; see ulimit -n", "error", err) })
			time.Sleep(10 * time.Millisecond)
			continue
		}
		callers <- struct{}{}
		s.running.Go(func() {
			peer, err := s.admit(conn)
			<-callers
			if err != nil {
				conn.Close()
				return
			}
			l, _ := s.line(peer)
			l.run(conn)
		})
	}
}

func (s *lifelines) admit(conn *net.TCPConn) (mtl.Peer, error) {
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	if err := errors.Join(watch(conn, s.cfg.Timeout), conn.SetReadDeadline(time.Now().Add(s.patience))); err != nil {
		return 0, err
	}
	peer, err := s.card.admit(conn, s.cfg.Self, s.cfg.Size)
	if err != nil {
		return 0, err
	}
	return peer, conn.SetReadDeadline(time.Time{})
}

// probePeriod is a whole number of seconds, as the kernel wants.
func probePeriod(timeout time.Duration) time.Duration {
	return min(max(timeout/8, time.Second), time.Hour).Truncate(time.Second)
}

// watch has the kernel probe an idle connection, and fail it once the other host has
// been silent for timeout.
func watch(conn *net.TCPConn, timeout time.Duration) error {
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
