package pml

import (
	"math"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// peer is all that this rank knows of another. It exists from first use.
type peer struct {
	engine *Engine
	route  matching.Route
	remote mtl.Remote
	rivals *rivalry // nil if reading always wins
	rank   int
	lost   error
	thresholds
	account

	// What waits for room, in order of priority.
	controls []control
	sends    list.List[op]
	streams  list.List[op]
	backlog  list.Node[peer]

	pending    int // sends that are not complete
	assemblies map[mtl.ID]*assembly
	assembling int64 // bytes that they hold or await

	envelopesOut, envelopesIn int64 // sent, and taken out of matching
	sent                      [protocols]Traffic
	farewell
}

// thresholds choose a message's protocol by its size.
type thresholds struct {
	packet int // payload bytes in one packet
	eager  int // the longest eager message; negative if there is none
	whole  int // the longest that is eager and one packet
	read   int // the shortest that is exposed for the receiver to read
}

func newThresholds(l mtl.Limits, s settings.Settings) thresholds {
	t := thresholds{packet: l.Packet - controlSize, eager: l.Eager, read: max(l.Read, 1)}
	if t.packet > 1024 {
		t.packet &^= 63 // so that every piece of a long message is aligned alike
	}
	if s.Fragment > 0 {
		t.packet = min(t.packet, int(s.Fragment))
	}
	if s.EagerLimit >= 0 {
		t.eager = int(s.EagerLimit)
	}
	switch s.Protocol {
	case settings.Eager:
		t.eager = math.MaxInt
	case settings.Stream:
		t.eager, t.read = -1, math.MaxInt
	case settings.Read:
		t.eager, t.read = -1, 1
	}
	t.whole = min(t.eager, t.packet)
	return t
}

func (e *Engine) peer(rank int) *peer {
	if p := e.peers.Get(rank); p != nil {
		return p
	}
	return e.meet(rank)
}

func (e *Engine) meet(rank int) *peer {
	route := e.transport.Connect(mtl.Peer(rank))
	limits := route.Limits()
	p := &peer{
		engine: e, route: route, remote: route.Remote(), rank: rank,
		thresholds: newThresholds(limits, e.cfg.Settings),
		account:    newAccount(limits, e.cfg.Settings),
	}
	if limits.Rivals && e.cfg.Settings.Protocol == settings.Auto {
		p.rivals = new(rivalry)
	}
	e.peers.Add(rank, p)
	p.tell(control{kind: hello})
	if e.closing {
		p.push()
	}
	return p
}

// tell sends a control packet as soon as there is room.
func (p *peer) tell(c control) {
	if p.lost != nil || len(p.controls) == 0 && p.sendControl(&c) {
		return
	}
	p.controls = append(p.controls, c)
	p.retryLater()
}

func (p *peer) sendControl(c *control) bool {
	packet := p.route.ReserveControl(controlSize)
	if packet == nil {
		return false
	}
	c.encode(packet)
	p.route.Commit(false)
	return true
}

// backlogged reports whether something waits for room.
func (p *peer) backlogged() bool { return p.backlog.Owner != nil }

func (p *peer) retryLater() {
	if !p.backlogged() {
		p.engine.backlog.Push(&p.backlog, p)
		p.engine.retries++
	}
}

func (e *Engine) drainBacklog() (packets int) {
	for p := range e.backlog.All {
		packets += p.push()
	}
	return packets
}

// burst is the most packets that one push sends, so that the lock is never held
// for long.
const burst = 16

// push sends what is waiting, and returns the number of packets that left. It is
// the only place where anything is tried again.
func (p *peer) push() (packets int) {
	for ; p.hasOutput(); packets++ {
		if packets == burst || !p.sendNext() {
			p.retryLater()
			return packets
		}
	}
	if p.backlogged() {
		p.engine.backlog.Remove(&p.backlog)
	}
	return packets
}

func (p *peer) hasOutput() bool {
	return p.lost == nil && (len(p.controls) > 0 || !p.sends.Empty() || !p.streams.Empty() || p.owesClosing())
}

// sendNext sends one packet, and reports false if there is no room for it.
func (p *peer) sendNext() bool {
	switch {
	case len(p.controls) > 0:
		if !p.sendControl(&p.controls[0]) {
			return false
		}
		p.controls = p.controls[1:]
		return true
	case !p.sends.Empty():
		return p.advance(p.sends.First())
	case !p.streams.Empty():
		return p.stream(p.streams.First())
	}
	return p.sendClosing()
}
