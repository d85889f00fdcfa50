package rendezvous

import (
	"net"
	"net/netip"
	"sync"
	"time"
)

// A coordinator runs in member 0's process. Each connection has a goroutine that reads it,
// and acts on each message under the one lock. The files roster.go, outcome.go and survey.go
// hold the rest of its methods.
type coordinator struct {
	Terms
	process  string // member 0's
	acceptor *acceptor

	mu      sync.Mutex
	peers   map[*peer]bool // all that are connected, with a place or without
	closed  bool
	roster  roster
	members []*peer // by index, once the job has started
	fence   fence
	outcome outcome
	survey  survey
}

// A peer is the coordinator's view of a process that holds the token.
type peer struct {
	*conn
	hello
	seated  bool      // It has a place in the job.
	pinged  time.Time // when it was sent a ping that it has yet to answer
	left    bool      // Its ranks have ended.
	hasLast bool      // It has been sent its last message.
}

// A fence collects the data of all members.
type fence struct {
	data    [][]byte // by index; nil for a member that has not entered
	entered int
}

func newCoordinator(terms Terms, process string, a *acceptor) *coordinator {
	return &coordinator{Terms: terms, process: process, acceptor: a, peers: map[*peer]bool{}, roster: newRoster()}
}

// start seats member 0, returns its connection, and only then lets others in.
func (c *coordinator) start() *conn {
	ours, theirs := net.Pipe()
	p := &peer{conn: &conn{Conn: ours}, hello: hello{Terms: c.Terms, Process: c.process}}
	c.locked(func() {
		c.peers[p] = true
		c.seat(p)
		c.review()
	})
	c.acceptor.running.Go(func() { c.listenTo(p) })
	c.acceptor.start(c.serve)
	return &conn{Conn: theirs}
}

func (c *coordinator) locked(f func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	f()
}

// after calls f under the lock when some time has passed, unless the coordinator has closed.
func (c *coordinator) after(d time.Duration, f func()) {
	time.AfterFunc(d, func() {
		c.locked(func() {
			if !c.closed {
				f()
			}
		})
	})
}

func (c *coordinator) serve(conn *conn) {
	p := &peer{conn: conn}
	c.locked(func() {
		if c.peers[p] = true; c.closed {
			p.close()
		}
	})
	c.listenTo(p)
}

func (c *coordinator) listenTo(p *peer) {
	var err error
	for err == nil {
		var m message
		if m, err = readMessage(p); err == nil {
			c.locked(func() { err = c.handle(p, m) })
		}
	}
	c.locked(func() { c.disconnected(p, err) })
	p.close()
}

// handle returns an error if the connection is to end.
func (c *coordinator) handle(p *peer, m message) error {
	started := p.seated && c.members != nil
	switch {
	case m.Kind == kindBye:
		return net.ErrClosed
	case p.hasLast: // The message has crossed ours.
	case m.Kind == kindHello && p.Process == "" && m.Hello.Process != "":
		p.hello = m.Hello
		return c.onHello(p)
	case m.Kind == kindPong:
		c.markAnswered(p)
		c.review()
	case m.Kind == kindGiveUp:
		c.gaveUp(p)
	case !started:
		return m.unexpected()
	case m.Kind == kindFence && len(m.Data) == 1 && c.fence.data[p.Index] == nil:
		c.enterFence(p, m.Data[0])
	case m.Kind == kindFail && c.isValid(p, m.Failure):
		c.fail(m.Failure)
	case m.Kind == kindLeave && c.isValid(p, m.Failures...):
		c.leave(p, m.Failures)
	case m.Kind == kindAsk:
		c.ask(p)
	case m.Kind == kindReports:
		c.addReports(p, m.Serial, m.Reports)
	default:
		return m.unexpected()
	}
	return nil
}

func (c *coordinator) disconnected(p *peer, why error) {
	delete(c.peers, p)
	if p.hasLast = true; p.seated && c.members != nil {
		c.lose(p, why)
		return
	}
	c.unseat(p)
	c.review()
}

func (c *coordinator) enterFence(p *peer, data []byte) {
	f := &c.fence
	f.data[p.Index] = append([]byte{}, data...)
	if f.entered++; f.entered == c.Members {
		c.broadcast(message{Kind: kindFence, Data: f.data})
		clear(f.data)
		f.entered = 0
	}
	c.checkFence()
}

// broadcast encodes a message once, however many members there are.
func (c *coordinator) broadcast(m message) {
	encoded := m.encode()
	for _, p := range c.members {
		if !p.hasLast {
			p.sendEncoded(encoded)
		}
	}
}

func (p *peer) sendLast(m message) {
	if !p.hasLast {
		p.hasLast = true
		p.conn.sendLast(m)
	}
}

// close tells the members how the job has ended, as far as that is known, and waits until they
// have heard. Processes that still wait for the start are hung up on, and so try again.
func (c *coordinator) close() {
	c.locked(func() {
		c.acceptor.close()
		if c.members != nil {
			c.decide(true)
		}
		c.closed = true
		for p := range c.peers {
			if !p.hasLast {
				p.close()
			}
		}
	})
	c.acceptor.running.Wait()
}

// outwardAddress returns an address of this host that the members have reached, and prefers
// one that another host has.
func (c *coordinator) outwardAddress() (address netip.Addr) {
	for _, p := range c.members[1:] {
		if address = ipOf(p.LocalAddr()); !address.IsLoopback() && address != ipOf(p.RemoteAddr()) {
			break
		}
	}
	return address
}

// ipOf returns the zero address for member 0's own connection.
func ipOf(address net.Addr) netip.Addr {
	tcp, _ := address.(*net.TCPAddr)
	return tcp.AddrPort().Addr().Unmap()
}
