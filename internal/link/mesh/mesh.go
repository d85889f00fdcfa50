package mesh

import (
	"fmt"
	"slices"
	"time"

	"github.com/weft-hpc/weft/mtl"
)

// linger bounds how long Close waits for its last frames to be received.
const linger = 500 * time.Millisecond

// Mesh is one rank's ways to its peers.
type Mesh struct {
	self   mtl.Peer
	limits mtl.Limits
	sink   mtl.Sink
	lines  *lifelines

	ways   map[mtl.Peer]*Conn
	bursts []*Conn // those that may hold packets until Flush
	losing []*Conn // those whose loss is known and not yet reported

	auditor auditor
}

// Listen opens a rank's mesh on an interface. Its ways all have the given limits.
// newPort runs on the mesh's goroutines, maybe for several peers at once.
func Listen(cfg mtl.Config, at Interface, limits mtl.Limits, newPort func(mtl.Peer) (Port, error)) (*Mesh, error) {
	lines, err := listen(cfg, at, newPort)
	if err != nil {
		return nil, err
	}
	return &Mesh{
		self: cfg.Self, limits: limits, lines: lines,
		ways: make(map[mtl.Peer]*Conn), auditor: newAuditor(lines.cfg.Timeout),
	}, nil
}

// Address is [mtl.Endpoint.Address]. It holds this rank's secret.
func (m *Mesh) Address() []byte { return m.lines.card.marshal() }

// Timeout returns Config.Timeout, or the default that stands for zero.
func (m *Mesh) Timeout() time.Duration { return m.lines.cfg.Timeout }

// Start is [mtl.Link.Start].
func (m *Mesh) Start(sink mtl.Sink) {
	m.sink = sink
	m.lines.start(sink.Wake)
}

// Connect returns the way to a peer and starts to open it, unless that has begun.
// The way to this rank itself has a port that joins its own offer.
func (m *Mesh) Connect(to mtl.Peer) *Conn {
	return m.way(m.lines.connect(to))
}

func (m *Mesh) way(l *line) *Conn {
	w := m.ways[l.peer]
	if w == nil {
		w = &Conn{mesh: m, line: l}
		m.ways[l.peer] = w
	}
	return w
}

// Receive takes a frame from the device and delivers the packets that are due. It
// is done with the frame when it returns. A frame that is not from a peer is
// ignored; a bad one from a peer drops that peer.
func (m *Mesh) Receive(frame []byte) {
	if w, h := m.sender(frame); w != nil && w.state < detaching {
		w.receive(h.sequence, frame[HeaderSize:])
	}
}

// Sender returns the way, maybe lost, by which a frame or a stamped message came,
// or nil if it is not from a member of the job.
func (m *Mesh) Sender(message []byte) *Conn {
	w, _ := m.sender(message)
	return w
}

func (m *Mesh) sender(message []byte) (*Conn, header) {
	h, ok := parseHeader(message)
	if w := m.ways[h.sender]; ok && w != nil && h.cookie == w.cookies.ours && h.cookie != 0 {
		m.auditor.heard = true
		return w, h
	}
	return nil, h
}

// Poll attaches ports, opens ways and reports losses, and returns how many of
// these it did. The link calls it in each of its polls, after reading the device.
func (m *Mesh) Poll() int {
	moved := 0
	if m.lines.events.Due() {
		for _, e := range m.lines.events.Take() {
			if e.line == nil {
				m.beginAudit()
				continue
			}
			m.handle(e)
			moved++
		}
	}
	if m.auditor.pollsLeft > 0 {
		m.advanceAudit()
	}
	for i := 0; i < len(m.losing); {
		w := m.losing[i]
		if !w.letGo() {
			i++
			continue
		}
		m.losing = slices.Delete(m.losing, i, i+1)
		m.sink.Lost(w.Peer(), w.loss.why)
		moved++
	}
	return moved
}

func (m *Mesh) handle(e event) {
	w := m.way(e.line)
	switch {
	case e.loss.why != nil:
		w.settle(e.loss)
	case w.state != opening:
	case e.port == nil:
		w.state = open
		m.enrol(w)
	default:
		if err := e.port.Attach(w); err != nil {
			w.Fail(fmt.Errorf("pairing the devices: %w", err))
			break
		}
		w.port, w.cookies = e.port, e.cookies
		close(e.line.attached)
		return
	}
	if e.port != nil {
		e.port.Close()
	}
}

// Flush is [mtl.Endpoint.Flush].
func (m *Mesh) Flush() {
	for _, w := range m.bursts {
		w.listed = false
		w.flush()
	}
	m.bursts = m.bursts[:0]
}

// Arm says how deeply the mesh lets the link rest. Its events always wake the sink.
func (m *Mesh) Arm() mtl.Rest {
	if m.lines.events.Due() || m.auditor.pollsLeft > 0 {
		return mtl.Busy
	}
	rest := mtl.Sleep
	for _, w := range m.losing {
		if w.state == settling && w.loss.quietPolls < settlePolls {
			return mtl.Busy
		}
		rest = mtl.Nap
	}
	return rest
}

// Close sends what is held, tells the peers, and waits briefly for them to receive
// it all. Meanwhile it calls progress, which must move the device without making
// upcalls, and report whether it still has anything to send to a way that is Open.
// Then it ends its goroutines and closes every port.
func (m *Mesh) Close(progress func() (sending bool)) {
	m.Flush()
	m.lines.closing.Store(true)
	if m.auditor.timer != nil {
		m.auditor.timer.Stop()
	}
	deadline := time.Now().Add(linger)
	m.await(deadline, func() bool { return !progress() })
	var told []*line
	for _, w := range m.ways {
		if w.state == open && w.Peer() != m.self {
			w.line.hangUp(note{kind: byeClosed, frames: w.sent})
			told = append(told, w.line)
		}
	}
	m.await(deadline, func() bool {
		progress()
		told = slices.DeleteFunc(told, func(l *line) bool { return l.ctx.Err() != nil })
		return len(told) == 0
	})
	m.lines.close()
	m.discardEvents()
	for _, w := range m.ways {
		w.release()
	}
}

func (m *Mesh) await(deadline time.Time, done func() bool) {
	for m.discardEvents(); !done() && time.Now().Before(deadline); m.discardEvents() {
		time.Sleep(50 * time.Microsecond)
	}
}

// discardEvents opens no more ways, but notes the peers that need no waiting for.
func (m *Mesh) discardEvents() {
	for _, e := range m.lines.events.Take() {
		if e.port != nil {
			e.port.Close()
		}
		if e.port != nil || e.loss.why != nil {
			e.line.cancel()
			w := m.way(e.line)
			w.state = max(w.state, detaching)
		}
	}
}
