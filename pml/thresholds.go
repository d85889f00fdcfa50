package pml

import (
	"math"

	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/mtl"
)

// thresholds choose a message's protocol by its size.
type thresholds struct {
	maxPayload int // payload bytes in one packet
	maxEager   int // the longest eager message; negative if there is none
	minRead    int // the shortest that is exposed for the receiver to read
}

func newThresholds(l mtl.Limits, s settings.Settings) thresholds {
	t := thresholds{maxPayload: l.Packet - controlSize, maxEager: l.Eager, minRead: max(l.Read, 1)}
	if t.maxPayload > 1024 {
		t.maxPayload &^= 63 // Every piece of a long message is then aligned alike.
	}
	if s.Fragment > 0 {
		t.maxPayload = min(t.maxPayload, int(s.Fragment))
	}
	if s.EagerLimit >= 0 {
		t.maxEager = int(s.EagerLimit)
	}
	switch s.Protocol {
	case settings.Eager:
		t.maxEager = math.MaxInt
	case settings.Stream:
		t.maxEager, t.minRead = -1, math.MaxInt
	case settings.Read:
		t.maxEager, t.minRead = -1, 1
	}
	return t
}

// isEager reports whether a message can be sent now, before its receive is known.
func (p *peer) isEager(size int) bool { return size <= p.maxEager && p.affords(size) }

// lacksCredit reports whether only the want of credit keeps a message from being eager.
func (p *peer) lacksCredit(size int) bool { return size <= p.maxEager && !p.affords(size) }

// Way returns the name of the link to a rank of the world, and the sizes at which the protocol
// of a message to it changes. It connects to that rank, and must come before Close.
func (e *Engine) Way(rank int) (link string, sizes []int) {
	e.driver.Enter()
	defer e.driver.Leave()
	p := e.peer(rank)
	return p.route.Name(), []int{p.maxPayload, p.maxEager, p.minRead}
}
