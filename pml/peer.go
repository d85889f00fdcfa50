package pml

import (
	"math"

	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// peer is all that this rank knows of another. It is made at the first contact.
type peer struct {
	engine *Engine
	route  matching.Route
	remote mtl.Remote     // It is nil if the peer's memory cannot be read.
	copier mtl.Copier     // It is nil if packets are filled by a plain copy.
	tuner  *protocolTuner // It is nil if reading always beats streaming.
	rank   int            // in the world
	lost   error
	thresholds
	account

	// injector sends a whole eager message, given injectWord and the bits. It may take those
	// of up to injectLimit bytes, which is negative while none may overtake what waits below.
	injector    mtl.Injector
	injectWord  uint64
	injectLimit int

	// These wait for room in the link, and leave in this order.
	controls []control
	sends    list.List[op]
	streams  list.List[op]
	backlog  list.Node[peer] // This is its place in the engine's list, while anything waits.

	pending    int                  // sends that are not complete
	reads      int                  // of its memory, that are not done
	assemblies map[mtl.ID]*assembly // by the id of the peer's send
	assembling int64                // bytes that they hold or await

	envelopesOut, envelopesIn int64 // These count those sent to it, and those from it that have left matching.
	sent                      [protocols]Traffic
	peerCloseState
}

// thresholds choose a message's protocol by its size.
type thresholds struct {
	packet int // payload bytes in one packet
	eager  int // the longest eager message; negative if there is none
	read   int // the shortest that is exposed for the receiver to read
}

func newThresholds(l mtl.Limits, s settings.Settings) thresholds {
	t := thresholds{packet: l.Packet - controlSize, eager: l.Eager, read: max(l.Read, 1)}
	if t.packet > 1024 {
		t.packet &^= 63 // Every piece of a long message is then aligned alike.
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
	return t
}

// isEager reports whether a message can be sent now, before its receive is known.
func (p *peer) isEager(size int) bool { return size <= p.eager && p.affords(size) }

// lacksCredit reports whether only the want of credit keeps a message from being eager.
func (p *peer) lacksCredit(size int) bool { return size <= p.eager && !p.affords(size) }

// peer returns a rank of the world, and connects to it if this is the first contact.
func (e *Engine) peer(rank int) *peer {
	if p := e.peers.Get(rank); p != nil {
		return p
	}
	return e.connect(rank)
}

func (e *Engine) connect(rank int) *peer {
	route := e.transport.Connect(mtl.Peer(rank))
	limits := route.Limits()
	p := &peer{
		engine: e, route: route, remote: route.Remote(), copier: route.Copier(), rank: rank,
		thresholds: newThresholds(limits, e.cfg.Settings),
		account:    newAccount(limits, e.cfg.Settings),
	}
	if limits.Rivals && e.cfg.Settings.Protocol == settings.Auto {
		p.tuner = new(protocolTuner)
	}
	p.injector, p.injectWord = route.Injector(kindEager)
	p.setInjectLimit()
	e.peers.Add(rank, p)
	p.sendControl(control{kind: hello})
	if e.closing {
		p.push() // This tells it that this rank is in Close.
	}
	return p
}

// sendControl sends a control packet as soon as there is room.
func (p *peer) sendControl(c control) {
	if p.lost != nil || len(p.controls) == 0 && p.tryControl(&c) {
		return
	}
	p.controls = append(p.controls, c)
	p.retryLater()
}

func (p *peer) tryControl(c *control) bool {
	packet := p.route.ReserveControl(controlSize)
	if packet == nil {
		return false
	}
	c.encode(packet)
	p.route.Commit(false)
	return true
}

func (p *peer) setInjectLimit() {
	if p.injectLimit = min(p.eager, p.packet); p.backlogged() || p.engine.closing {
		p.injectLimit = -1
	}
}

// backlogged reports whether something waits for room.
func (p *peer) backlogged() bool { return p.backlog.Owner != nil }

func (p *peer) retryLater() {
	if !p.backlogged() {
		p.engine.backlog.Push(&p.backlog, p)
		p.engine.driver.SetRetry(true)
		p.engine.retries++
		p.setInjectLimit()
	}
}

func (e *Engine) drainBacklog() (packets int) {
	for p := range e.backlog.All {
		packets += p.push()
	}
	return packets
}

// maxPacketsPerPush is the most packets that one push sends, so that the lock is never held
// for long.
const maxPacketsPerPush = 16

// push sends what is waiting, and returns the number of packets that left. It is
// the only place where anything is tried again.
func (p *peer) push() (packets int) {
	for ; p.hasOutput(); packets++ {
		if packets == maxPacketsPerPush || !p.sendNext() {
			p.retryLater()
			return packets
		}
	}
	if p.backlogged() {
		p.engine.backlog.Remove(&p.backlog)
		p.engine.driver.SetRetry(!p.engine.backlog.Empty())
		p.setInjectLimit()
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
		if !p.tryControl(&p.controls[0]) {
			return false
		}
		if p.controls = p.controls[1:]; len(p.controls) == 0 {
			p.controls = nil // An empty slice would keep the array of a whole burst.
		}
		return true
	case !p.sends.Empty():
		return p.advance(p.sends.First())
	case !p.streams.Empty():
		return p.stream(p.streams.First())
	}
	return p.sendClosing()
}
