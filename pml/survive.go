package pml

import (
	"errors"
	"slices"

	"github.com/weft-hpc/weft/internal/errs"
)

// survivalState is what an engine needs to go on after a loss. It stays empty in a job that
// neither loses a rank nor revokes or agrees.
type survivalState struct {
	revokeState
	expelState
	agreeState
	abortState
	departures  map[uint32]*departure // This rank's own, by context id.
	hasDeparted bool                  // Some peer has left some collectives.
}

type peerSurvivalState struct {
	agreeMessages    []agreeMessage // These wait for room in the link.
	partialAgreement []byte         // This is the start of one that comes in pieces.
	departedFor      map[uint32]int // For each context whose collectives it has left, this is the member that it had lost.
	acknowledged     bool           // The program has dealt with its loss.
	knowsAbort       bool
}

// KeepsGoing reports whether the job is to outlive a lost rank.
func (e *Engine) KeepsGoing() bool { return e.cfg.Settings.KeepGoing }

// Lost returns the ranks of c whose loss this rank has noticed, in ascending order.
func (c *Comm) Lost() []int {
	c.engine.driver.Enter()
	defer c.engine.driver.Leave()
	c.engine.driver.Poll()
	return c.lost()
}

// Acknowledge is Lost, and keeps receives from AnySource on c from failing for those ranks.
func (c *Comm) Acknowledge() []int {
	e := c.engine
	e.driver.Enter()
	defer e.driver.Leave()
	e.driver.Poll()
	c.acknowledged, c.lossesTold = len(e.losses), len(e.losses)
	lost := c.lost()
	for _, rank := range lost {
		e.peer(c.worldRank(rank)).acknowledged = true
	}
	return lost
}

func (c *Comm) lost() []int { return c.ranksOf(c.engine.losses) }

// ranksOf returns the ranks of those peers that are members, in ascending order.
func (g *group) ranksOf(peers []*peer) (ranks []int) {
	for _, p := range peers {
		if rank, member := g.rankOf(p.rank); member {
			ranks = append(ranks, rank)
		}
	}
	slices.Sort(ranks)
	return ranks
}

// noteWildcardFailed keeps later receives from AnySource from failing for the first so many
// losses. In a job that keeps going only Acknowledge does that, so that no goroutine misses one.
func (c *Comm) noteWildcardFailed(losses int) {
	if !c.engine.cfg.Settings.KeepGoing {
		c.lossesTold = losses
	}
}

// mayConnect reports whether news may still cause a connection. Close's barrier must know of all
// connections, unless it is an agreement, which makes no error of one that comes too late.
func (e *Engine) mayConnect() bool {
	return !e.closed && (!e.inBarrier || e.cfg.Settings.KeepGoing && !e.sweeps && !e.sweptAll)
}

// greet tells a new peer what it has missed.
func (p *peer) greet() {
	for _, d := range p.engine.departures {
		p.tellDeparture(d)
	}
	p.tellAbort()
	p.dropIfExpelled()
}

// goOnWithout does what the loss of a peer, or its orderly end, means for those who go on.
func (e *Engine) goOnWithout(p *peer) {
	p.agreeMessages, p.partialAgreement = nil, nil
	e.skipLostSuccessor(p)
	e.agreeWithout(p)
	if e.hasDeparted {
		e.failStranded()
	}
	e.wakeAborting()
	e.driver.Interrupt()
}

// excusesLoss reports whether Close is to keep quiet about a lost peer.
func (p *peer) excusesLoss() bool {
	return p.lost != nil && (p.acknowledged || p.engine.cfg.Settings.KeepGoing)
}

// excusesError reports whether Close is to keep quiet about an error that nobody waited for.
func (e *Engine) excusesError(err error) bool {
	return errors.Is(err, errs.ErrRevoked) || errors.Is(err, errs.ErrPeerLost) && e.cfg.Settings.KeepGoing
}

// excusesMessage reports whether Close is to keep quiet about a message that nobody received:
// because its communicator is revoked, or has lost a member, so that its work was broken off.
func (e *Engine) excusesMessage(bits uint64) bool {
	if e.unwanted(bits) || bits&libraryBit != 0 && len(e.revocations) > 0 { // The latter may have been for a window or a subset.
		return true
	}
	if !slices.ContainsFunc(e.losses, (*peer).excusesLoss) {
		return false
	}
	id := uint32(bits >> 32)
	excused, known := e.excusedContexts[id]
	if !known {
		excused = true // Nothing is known of a communicator that has been dropped.
		for c := range e.commsInUse {
			if c.Context() == id && c.scope.id == id {
				excused = slices.ContainsFunc(c.scope.ranksOf(e.losses), func(rank int) bool { return e.peer(c.scope.worldRank(rank)).excusesLoss() })
			}
		}
		if e.excusedContexts == nil {
			e.excusedContexts = map[uint32]bool{}
		}
		e.excusedContexts[id] = excused
	}
	return excused
}
