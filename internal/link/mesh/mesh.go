package mesh

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/sys/cpu"
	"github.com/weft-hpc/weft/mtl"
)

// linger bounds how long Close waits for its last frames to be received.
const linger = 500 * time.Millisecond

// Mesh is one rank's connections to its peers.
type Mesh struct {
	self      mtl.Peer
	limits    mtl.Limits
	sink      mtl.Sink
	connector *connector

	conns    map[mtl.Peer]*Conn
	batching []*Conn // those that may hold packets until Flush
	losing   []*Conn // those whose loss is known and not yet reported

	predictsBursts bool
	checker        checker
}

// New returns a rank's mesh, whose peers reach it through listener. The mesh holds the listener
// until Close. Its connections all have the given limits. newPort runs on the mesh's
// goroutines, maybe for several peers at once.
func New(listener *Listener, limits mtl.Limits, newPort func(mtl.Peer) (Port, error)) *Mesh {
	return &Mesh{
		self: listener.cfg.Self, limits: limits, connector: newConnector(listener, newPort),
		conns: make(map[mtl.Peer]*Conn), checker: newChecker(listener.cfg.Timeout),
	}
}

// Encrypt puts the control connections inside TLS and gives each [Stream] its keys. It is called
// before Start. A peer that does not do the same is lost.
func (m *Mesh) Encrypt() { m.connector.purpose = forEncryptedControl }

// PredictBursts lets a connection hold even the first packet of a burst, where that has paid so far. It
// suits a link on which each frame costs a system call.
func (m *Mesh) PredictBursts() { m.predictsBursts = true }

// Interface returns the one that this rank prefers for its connections.
func (m *Mesh) Interface() Interface { return m.connector.listener.Primary() }

// Address is [mtl.Endpoint.Address]. It holds this rank's secret.
func (m *Mesh) Address() []byte { return m.connector.listener.Address() }

// Timeout returns Config.Timeout, or the default that stands for zero.
func (m *Mesh) Timeout() time.Duration { return m.connector.cfg.Timeout }

// Start is [mtl.Link.Start].
func (m *Mesh) Start(sink mtl.Sink) {
	m.sink = sink
	m.connector.start(sink.Wake)
}

// Connect returns the connection to a peer and starts to open it, unless that has begun.
// The connection to this rank itself has a port that joins its own offer.
func (m *Mesh) Connect(to mtl.Peer) *Conn {
	return m.connOf(m.connector.connect(to))
}

func (m *Mesh) connOf(control *controlConn) *Conn {
	c := m.conns[control.peer]
	if c == nil {
		c = &Conn{mesh: m, control: control}
		m.conns[control.peer] = c
	}
	return c
}

// Receive takes a frame from the device and delivers the packets that are due. It
// is done with the frame when it returns. A frame that is not from a peer is
// ignored; a bad one from a peer drops that peer.
func (m *Mesh) Receive(frame []byte) {
	if c, h := m.sender(frame); c != nil && c.Delivering() {
		c.receive(h.sequence, frame[HeaderSize:])
	}
}

// sender returns the connection, which may be lost, by which a frame came. That is nil if the
// frame is not from a member of the job.
func (m *Mesh) sender(message []byte) (*Conn, header) {
	h, ok := parseHeader(message)
	if c := m.conns[h.sender]; ok && c != nil && h.cookie == c.cookies.ours && h.cookie != 0 {
		m.checker.frameArrived = true
		return c, h
	}
	return nil, h
}

// Poll attaches ports, opens connections and reports losses, and returns how many of
// these it did. The link calls it in each of its polls, after reading the device.
func (m *Mesh) Poll() int {
	moved := 0
	if m.connector.events.Due() {
		for _, e := range m.connector.events.Take() {
			if e.control == nil {
				m.beginCheck()
				continue
			}
			m.handle(e)
			moved++
		}
	}
	if m.checker.pollsLeft > 0 {
		m.advanceCheck()
	}
	for i := 0; i < len(m.losing); {
		c := m.losing[i]
		if !c.advanceLoss() {
			i++
			continue
		}
		m.losing = slices.Delete(m.losing, i, i+1)
		m.sink.Lost(c.Peer(), c.loss.why)
		moved++
	}
	return moved
}

func (m *Mesh) handle(e event) {
	c := m.connOf(e.control)
	switch {
	case e.loss.why != nil:
		c.beginLoss(e.loss)
	case c.state != opening:
	case e.port == nil:
		c.state = open
		m.startChecks(c)
	default:
		if err := e.port.Attach(c); err != nil {
			c.Fail(fmt.Errorf("pairing the devices: %w", err))
			break
		}
		c.port, c.cookies = e.port, e.cookies
		close(e.control.attached)
		return
	}
	if e.port != nil {
		e.port.Close()
	}
}

// Flush is [mtl.Endpoint.Flush].
func (m *Mesh) Flush() {
	var now time.Duration
	if m.predictsBursts && len(m.batching) > 0 {
		now = cpu.Now()
	}
	for _, c := range m.batching {
		if c.burst.start != 0 {
			c.burst.end(now)
		}
		c.batching = false
		c.Flush()
	}
	m.batching = m.batching[:0]
}

// Arm says whether the mesh lets the link sleep. Its events always wake the sink.
func (m *Mesh) Arm() mtl.Rest {
	if m.connector.events.Due() || m.checker.pollsLeft > 0 {
		return mtl.Busy
	}
	rest := mtl.Sleep
	for _, c := range m.losing {
		if c.state == draining && c.loss.quietPolls < drainPolls {
			return mtl.Busy
		}
		rest = mtl.Nap
	}
	return rest
}

// Close sends what is held, tells the peers, and waits briefly for them to receive
// it all. Meanwhile it calls progress, which must move the device without making
// upcalls, and report whether it still has anything to send on a Conn that is Open.
// Then it ends its goroutines and closes every port.
func (m *Mesh) Close(progress func() (sending bool)) {
	m.Flush()
	m.connector.closing.Store(true)
	if m.checker.timer != nil {
		m.checker.timer.Stop()
	}
	deadline := time.Now().Add(linger)
	m.await(deadline, func() bool { return !progress() })
	var told []*controlConn
	for _, c := range m.conns {
		if c.state == open && c.Peer() != m.self {
			c.control.hangUp(controlMessage{kind: byeClosed, frames: c.sent})
			told = append(told, c.control)
		}
	}
	m.await(deadline, func() bool {
		progress()
		told = slices.DeleteFunc(told, func(control *controlConn) bool { return control.ctx.Err() != nil })
		return len(told) == 0
	})
	m.connector.close()
	m.discardEvents()
	for _, c := range m.conns {
		c.release()
	}
}

func (m *Mesh) await(deadline time.Time, done func() bool) {
	for m.discardEvents(); !done() && time.Now().Before(deadline); m.discardEvents() {
		time.Sleep(50 * time.Microsecond)
	}
}

// discardEvents opens no more connections, but notes the peers that need no waiting for.
func (m *Mesh) discardEvents() {
	for _, e := range m.connector.events.Take() {
		if e.port != nil {
			e.port.Close()
		}
		if e.port != nil || e.loss.why != nil {
			e.control.cancel()
			c := m.connOf(e.control)
			c.state = max(c.state, detaching)
		}
	}
}
