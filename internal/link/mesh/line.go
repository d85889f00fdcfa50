package mesh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// line is the lifeline to one peer.
//
// Two ranks that call each other at once have two connections. The lower rank
// makes its offer on the first that it sees proved, and that one is kept. It holds
// the other until the way is open, so if it dies, the higher rank always has a
// proved connection on which to notice.
type line struct {
	all  *lifelines
	peer mtl.Peer

	ctx    context.Context // its end closes the line's connections
	cancel context.CancelFunc

	kept     atomic.Pointer[net.TCPConn]
	attached chan struct{} // closed by Poll
	opened   chan struct{}
	received atomic.Uint32 // frames delivered
	dropped  atomic.Bool   // the peer has said that it gave this rank up

	// What the peer's notes have said, for the next audit.
	claimed atomic.Uint32 // frames sent
	asked   atomic.Bool
	answer  atomic.Uint32 // its kind, or zero
}

// run serves a proved connection until the line ends, or keeps another.
func (l *line) run(conn *net.TCPConn) {
	defer conn.Close()
	defer context.AfterFunc(l.ctx, func() { conn.Close() })()

	var theirs *offer
	if l.peer < l.all.cfg.Self {
		o, err := readOffer(conn)
		if err != nil {
			l.failUnpaired(broken(conn, err))
			return
		}
		theirs = &o
	}
	if l.ctx.Err() != nil || !l.kept.CompareAndSwap(nil, conn) {
		select {
		case <-l.opened:
		case <-l.ctx.Done():
		}
		return
	}
	defer l.cancel()
	if port, err := l.pair(conn, theirs); err != nil {
		l.all.post(event{line: l, port: port, loss: loss{why: err}})
		return
	}
	close(l.opened)
	l.all.post(event{line: l})
	l.awaitEnd(conn)
}

// failUnpaired loses the peer, unless another connection has been kept.
func (l *line) failUnpaired(why error) {
	if l.kept.Load() == nil {
		l.all.post(event{line: l, loss: loss{why: why}})
	}
}

// pair joins the two devices and waits until both are ready. If it fails before it
// has handed its port over, it returns the port.
func (l *line) pair(conn *net.TCPConn, theirs *offer) (Port, error) {
	port, err := l.all.newPort(l.peer)
	if err != nil {
		return nil, fmt.Errorf("pairing the devices: %w", err)
	}
	ours := offer{newCookie(), port.Offer()}
	if err = ours.write(conn); err == nil && theirs == nil {
		theirs = new(offer)
		*theirs, err = readOffer(conn)
	}
	if err != nil {
		return port, broken(conn, err)
	}
	if err := port.Join(theirs.port); err != nil {
		return port, fmt.Errorf("pairing the devices: %w", err)
	}
	l.all.post(event{line: l, port: port, cookies: cookies{ours.cookie, theirs.cookie}})
	select {
	case <-l.attached:
	case <-l.ctx.Done():
		return nil, l.ctx.Err()
	}
	if err := expect(conn, []byte{ready}, ready); err != nil {
		return nil, broken(conn, err)
	}
	return nil, nil
}

// loopBack opens the way from a rank to itself, which needs no lifeline.
func (l *line) loopBack() {
	port, err := l.all.newPort(l.peer)
	if err != nil {
		l.failUnpaired(err)
		return
	}
	cookie := newCookie()
	l.all.post(event{line: l, port: port, cookies: cookies{cookie, cookie}, loss: loss{why: port.Join(port.Offer())}})
	l.all.post(event{line: l})
}

func (l *line) awaitEnd(conn *net.TCPConn) {
	bye, err := l.awaitGoodbye(conn)
	end := loss{why: ErrDropped}
	switch {
	case err != nil:
		end.why = broken(conn, err)
	case bye.kind == byeClosed:
		end = loss{why: errClosed, farewell: true, frames: bye.frames}
	case bye.kind == byeUnheard:
		end.why = errUnheard
	}
	l.dropped.Store(errors.Is(end.why, ErrDropped))
	l.all.post(event{line: l, loss: end})
	// A peer that is closing keeps its device up until this end hangs up.
	if end.farewell && l.received.Load() != bye.frames {
		<-l.ctx.Done()
	}
}

// awaitGoodbye files the notes that come first. They wake nobody.
func (l *line) awaitGoodbye(conn *net.TCPConn) (note, error) {
	for {
		n, err := readNote(conn)
		if err != nil || n.kind != noteQuestion && n.kind != noteAnswer && n.kind != noteExcuse {
			return n, err
		}
		l.claimed.Store(n.frames)
		if n.kind == noteQuestion {
			l.asked.Store(true)
		} else {
			l.answer.Store(uint32(n.kind))
		}
	}
}

// say cannot block: a question, an answer and a goodbye are the most that can be unread.
func (l *line) say(n note) {
	_, _ = l.kept.Load().Write(n.marshal()) // if it fails, so does the read
}

// doubtful reports whether a probe of the kernel's is unanswered. A write would then
// start the wait for the peer's host all over again.
func (l *line) doubtful() (probing bool) {
	if raw, err := l.kept.Load().SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { // fails only once the line has ended
			info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO)
			probing = err == nil && info.Probes > 0
		})
	}
	return probing
}

func (l *line) hangUp(bye note) {
	select {
	case <-l.opened:
		l.say(bye)
	default:
	}
	if bye.kind != byeClosed {
		l.cancel()
	}
}

func hungUp(err error) bool {
	return errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		errors.Is(err, unix.ECONNRESET) || errors.Is(err, unix.EPIPE)
}

// broken explains the failure of a proved connection.
func broken(conn *net.TCPConn, err error) error {
	return fmt.Errorf("connection with %v: %w", conn.RemoteAddr(), cause(err))
}

// cause says what a socket's error means for the peer.
func cause(err error) error {
	var op *net.OpError
	switch {
	case hungUp(err):
		return errors.New("the process there hung up or ended")
	case !errors.As(err, &op):
		return err
	case op.Timeout(), errors.Is(err, unix.EHOSTUNREACH), errors.Is(err, unix.ENETUNREACH):
		return fmt.Errorf("%w (%w; WEFT_PEER_TIMEOUT sets the wait)", ErrUnreachable, op.Err)
	}
	return op.Err
}
