package mesh

import (
	"context"
	"errors"
	"net"
	"sync"
	"time"
)

// Any program may connect to a listener. Until its hello has shown it to be a member, a
// connection holds one of maxStrangers places, which are used in turn. When its place is needed
// again it is closed, provided that it has had minHelloWait. So strangers hold few descriptors
// and cannot keep a member out. A member that was too slow dials again.
const (
	maxStrangers            = 256
	minHelloWait            = 20 * time.Millisecond
	defaultHandshakeTimeout = 5 * time.Second
)

// stranger is a connection whose hello may not have come yet.
type stranger struct {
	since time.Time
	ctx   context.Context // It ends once the hello has been read, or is no longer awaited.
	end   context.CancelFunc
}

// evict frees the stranger's place.
func (s stranger) evict() {
	select {
	case <-s.ctx.Done():
	case <-time.After(time.Until(s.since.Add(minHelloWait))):
		s.end()
	}
}

func (l *Listener) acceptAll(socket *net.TCPListener) {
	var places []stranger // oldest first
	var warn sync.Once
	for {
		conn, err := socket.AcceptTCP()
		if errors.Is(err, net.ErrClosed) {
			return
		} else if err != nil {
			warn.Do(func() {
				l.cfg.Log.Warn("cannot accept a peer's connection, and will keep trying", "error", ExplainFileLimit(err))
			})
			time.Sleep(10 * time.Millisecond)
			continue
		}
		if len(places) == maxStrangers {
			places[0].evict()
			places = places[1:]
		}
		s := stranger{since: time.Now()}
		s.ctx, s.end = context.WithCancel(l.ctx)
		places = append(places, s)
		l.running.Go(func() { l.serve(conn, s) })
	}
}

// serve hands the connection to the mesh if it is a member's, and closes it if not.
func (l *Listener) serve(conn *net.TCPConn, s stranger) {
	t, err := l.authenticate(conn, s)
	if err != nil {
		conn.Close()
		return
	}
	select {
	case l.accepted <- newSession(conn, t):
	case <-l.ctx.Done():
		conn.Close()
	}
}

func (l *Listener) authenticate(conn *net.TCPConn, s stranger) (transcript, error) {
	t, err := l.awaitHello(conn, s)
	if err != nil {
		return t, err
	}
	defer context.AfterFunc(l.ctx, func() { conn.Close() })()
	if err := setKeepalive(conn, l.cfg.Timeout); err != nil {
		return t, err
	}
	if err := t.admit(conn, l.cfg.Self, l.cfg.Size); err != nil {
		return t, err
	}
	return t, conn.SetReadDeadline(time.Time{})
}

func (l *Listener) awaitHello(conn *net.TCPConn, s stranger) (transcript, error) {
	defer s.end()
	defer context.AfterFunc(s.ctx, func() { conn.Close() })()
	if err := conn.SetReadDeadline(time.Now().Add(l.handshakeTimeout)); err != nil {
		return transcript{}, err
	}
	return l.address.readHello(conn, &l.seen)
}
