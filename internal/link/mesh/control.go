package mesh

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// controlConn is the control connection to one peer.
//
// Two ranks that dial each other at once have two TCP connections. The lower rank makes its
// offer on the first that is authenticated, and that one is kept. It holds the other until
// the Conn is open. So if it dies, the higher rank always has an authenticated connection on
// which to notice.
type controlConn struct {
	owner *connector
	peer  mtl.Peer

	ctx    context.Context // the TCP connections are closed when it ends
	cancel context.CancelFunc

	kept     atomic.Pointer[session]
	streams  chan *net.TCPConn // accepted, for a [StreamPort]
	attached chan struct{}     // closed once Poll has attached the port
	opened   chan struct{}
	received atomic.Uint32 // frames delivered
	dropped  atomic.Bool   // the peer has said that it gave this rank up

	// What the peer's messages have said, for the next delivery check.
	peerSent atomic.Uint32 // frames sent
	queried  atomic.Bool
	reply    atomic.Uint32 // the kind of its reply, or zero
}

// run serves an authenticated connection until it ends, unless another has been kept.
func (c *controlConn) run(conn *session) {
	defer conn.socket.Close()
	defer context.AfterFunc(c.ctx, func() { conn.socket.Close() })()

	if err := conn.secure(c.owner.purpose); err != nil {
		c.failUnpaired(conn.explain(err))
		return
	}
	var theirs *offer
	if c.peer < c.owner.cfg.Self {
		o, err := readOffer(conn)
		if err != nil {
			c.failUnpaired(conn.explain(err))
			return
		}
		theirs = &o
	}
	if c.ctx.Err() != nil || !c.kept.CompareAndSwap(nil, conn) {
		select {
		case <-c.opened:
		case <-c.ctx.Done():
		}
		return
	}
	defer c.cancel()
	limitBackoff(conn.socket, c.owner.cfg.Timeout)
	if port, err := c.pair(conn, theirs); err != nil {
		c.owner.post(event{control: c, port: port, loss: loss{why: err}})
		return
	}
	close(c.opened)
	c.owner.post(event{control: c})
	c.awaitEnd(conn)
}

// failUnpaired loses the peer, unless another connection has been kept.
func (c *controlConn) failUnpaired(why error) {
	if c.kept.Load() == nil {
		c.owner.post(event{control: c, loss: loss{why: why}})
	}
}

// pair joins the two devices and waits until both are ready. If it fails before it
// has handed its port over, it returns the port.
func (c *controlConn) pair(conn *session, theirs *offer) (Port, error) {
	port, err := c.owner.newPort(c.peer)
	if err != nil {
		return nil, fmt.Errorf("pairing the devices: %w", err)
	}
	ours := offer{newCookie(), port.Offer()}
	if err = ours.write(conn); err == nil && theirs == nil {
		theirs = new(offer)
		*theirs, err = readOffer(conn)
	}
	if err != nil {
		return port, conn.explain(err)
	}
	if err := port.Join(theirs.port); err != nil {
		return port, fmt.Errorf("pairing the devices: %w", err)
	}
	if streamPort, ok := port.(StreamPort); ok {
		if err := c.openStream(conn, streamPort); err != nil {
			return port, err
		}
	}
	c.owner.post(event{control: c, port: port, cookies: cookies{ours.cookie, theirs.cookie}})
	select {
	case <-c.attached:
	case <-c.ctx.Done():
		return nil, c.ctx.Err()
	}
	if err := expect(conn, []byte{ready}, ready); err != nil {
		return nil, conn.explain(err)
	}
	return nil, nil
}

// loopBack opens the Conn from a rank to itself, which needs no TCP connection.
func (c *controlConn) loopBack() {
	port, err := c.owner.newPort(c.peer)
	if err != nil {
		c.failUnpaired(err)
		return
	}
	cookie := newCookie()
	c.owner.post(event{control: c, port: port, cookies: cookies{cookie, cookie}, loss: loss{why: port.Join(port.Offer())}})
	c.owner.post(event{control: c})
}

func (c *controlConn) awaitEnd(conn *session) {
	bye, err := c.awaitGoodbye(conn)
	end := loss{why: ErrDropped}
	switch {
	case err != nil:
		end.why = conn.explain(err)
	case bye.kind == byeClosed:
		end = loss{why: errClosed, peerClosed: true, frames: bye.frames}
	case bye.kind == byeUndelivered:
		end.why = errDroppedAsUndelivered
	}
	c.dropped.Store(errors.Is(end.why, ErrDropped))
	c.owner.post(event{control: c, loss: end})
	// A peer that is closing keeps its device up until this end hangs up.
	if end.peerClosed && c.received.Load() != bye.frames {
		<-c.ctx.Done()
	}
}

// awaitGoodbye records the queries and replies that come before the goodbye. They wake nobody.
func (c *controlConn) awaitGoodbye(conn *session) (controlMessage, error) {
	for {
		m, err := readControlMessage(conn)
		if err != nil || m.kind != checkQuery && m.kind != checkReply && m.kind != checkReplyStalled {
			return m, err
		}
		c.peerSent.Store(m.frames)
		if m.kind == checkQuery {
			c.queried.Store(true)
		} else {
			c.reply.Store(uint32(m.kind))
		}
	}
}

// send cannot block, as no more than a query, a reply and a goodbye are ever unread.
func (c *controlConn) send(m controlMessage) {
	_, _ = c.kept.Load().Write(m.marshal()) // if it fails, so does the read
}

// probing reports whether a keepalive probe is unanswered. A write would then
// start the wait for the peer's host all over again.
func (c *controlConn) probing() (unanswered bool) {
	if raw, err := c.kept.Load().socket.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only once the connection is closed
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			unanswered = err == nil && info.Probes > 0
		})
	}
	return unanswered
}

// hangUp says goodbye. A rank that closes in good order then waits for its peer to hang up.
func (c *controlConn) hangUp(bye controlMessage) {
	select {
	case <-c.opened:
		c.send(bye)
	default:
	}
	if bye.kind != byeClosed {
		c.cancel()
	}
}
