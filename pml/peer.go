package pml

import (
	"github.com/weft-hpc/weft/internal/container/list"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// peer is all that this rank knows of another. It is made at the first contact.
type peer struct {
	engine *Engine
	route  matching.Route
	remote mtl.Remote      // It is nil if the peer's memory cannot be read.
	copier matching.Copier // It is nil if packets are filled by a plain copy.
	tuner  *protocolTuner  // It is nil if reading always beats streaming.
	rank   int             // in the world
	lost   error
	thresholds
	account

	// injector sends a whole eager message, given headerWord and the bits. injectLimit is the
	// longest message that fits a packet and may be eager, credit aside. It is -1 while other
	// packets are queued, to keep their order, and during Close.
	injector    matching.Injector
	headerWord  uint64
	injectLimit int

	// These wait for room in the link, and leave in this order.
	controls []control
	sends    list.List[op]
	streams  list.List[op]
	backlog  list.Node[peer] // This is its place in the engine's list, while anything waits.

	pendingSends int
	pendingReads int                  // of the peer's memory
	assemblies   map[mtl.ID]*assembly // by the id of the peer's send
	assembling   int64                // bytes that they hold or await

	envelopesOut, envelopesIn int64 // These count those sent to it, and those from it that have left matching.
	sent                      [protocols]Traffic
	peerCloseState
	peerSurvivalState
}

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
	p.injector, p.headerWord = route.Injector(kindEager)
	p.setInjectLimit()
	e.peers.Add(rank, p)
	p.sendControl(control{kind: hello})
	p.greet()
	if e.sweptAll {
		route.Drop(errTooLate) // Only after a loss can this rank have passed the barrier without it.
	} else if e.closing {
		p.sendQueued() // This tells it that this rank is in Close.
	}
	return p
}
