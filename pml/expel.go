package pml

import (
	"errors"
	"fmt"
	"time"

	"github.com/weft-hpc/weft/internal/errs"
)

// Ranks that go on after a loss must come to agree on it, or some would wait for a rank that the
// others have given up. So a loss that one link reports is final for all. A rank that hears of it connects to
// the lost one. If that is dead, its own link says so at once, after the messages that had arrived.
// If that lives, it is told, and cuts itself off. If neither happens soon, it is dropped.

// confirmGrace is how long a link has to report a loss that another rank has seen.
const confirmGrace = time.Second

var (
	errSaidLost = errors.New("another rank has lost it")
	errExpelled = errors.New("the other ranks have declared this rank lost, and go on without it")
)

type expelState struct {
	saidLost map[*peer]time.Time // This is when each was said to be lost.
	expelled bool                // This rank is the one.
}

// confirmLoss accepts another rank's report that a peer is lost. It returns the error for that, or nil if the link has yet to report it.
func (e *Engine) confirmLoss(rank int) error {
	if e.closing && e.peers.Get(rank) == nil {
		return nil
	}
	p := e.peer(rank)
	// A rank in Close may hear of one that has only finished before it, and whose last packets still count.
	if p.lost != nil || e.closing || p.isSaidLost() {
		return p.lost
	}
	if e.saidLost == nil {
		e.saidLost = map[*peer]time.Time{}
	}
	e.saidLost[p] = time.Now()
	e.driver.RequestReview()
	if e.cfg.Settings.KeepGoing && !p.foreign() {
		p.sendControl(control{kind: expel})
	}
	return nil
}

func (p *peer) isSaidLost() bool { return !p.engine.saidLost[p].IsZero() }

// dropUnconfirmed drops the peers that are said to be lost and have had their grace. It reports whether any are left for later.
func (e *Engine) dropUnconfirmed(now time.Time) (later bool) {
	for p, since := range e.saidLost {
		if p.lost != nil {
			delete(e.saidLost, p)
		} else if now.Sub(since) >= confirmGrace {
			p.route.Drop(errSaidLost)
		}
	}
	return len(e.saidLost) > 0
}

// onExpel gives up every other rank, and accuses none of them.
func (p *peer) onExpel() {
	e := p.engine
	if e.expelled || p.isSaidLost() {
		return
	}
	e.expelled = true
	for _, other := range e.peers.All() {
		other.dropIfExpelled()
	}
}

func (p *peer) dropIfExpelled() {
	if e := p.engine; e.expelled && p.lost == nil && p.rank != e.cfg.Rank {
		p.route.Drop(errExpelled)
	}
}

// expulsion returns an error if the other ranks have declared this one lost.
func (e *Engine) expulsion() error {
	if e.expelled {
		return fmt.Errorf("%w: %w", errs.ErrPeerLost, errExpelled)
	}
	return nil
}

// Expelled reports whether the other ranks have declared this one lost.
func (e *Engine) Expelled() bool {
	e.driver.Lock()
	defer e.driver.Unlock()
	return e.expelled
}
