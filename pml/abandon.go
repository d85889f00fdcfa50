package pml

import (
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/job/hang"
)

// A rank that is in Close starts no send and posts no receive, so a wait that only it could
// end never will. Such a wait is abandoned, and the engine ends it with an error.

// closeGrace is how long an abandoned wait is left to its context, or to a Cancel, first.
const closeGrace = 2 * time.Second

// abandonState is what the engine remembers between its searches for abandoned waits.
type abandonState struct {
	hasAbandoned bool // It has ended one.
	// stillSince is the first of a row of searches that found no goroutine of the program active, or zero.
	stillSince time.Time
	warned     bool
}

// channelGrace is how long a wait for AnySource goes on for the sake of goroutines that wait on
// channels. Nothing tells a timer's channel from one that only the stuck goroutine would serve.
const channelGrace = 15 * time.Second

// endAbandonedWaits may release the lock.
func (e *Engine) endAbandonedWaits(now time.Time) {
	if e.closing {
		return
	}
	var wildcard *wait
	othersMayEnd := false
	for w := range e.waits.All {
		switch {
		case !w.abandoned(now):
			othersMayEnd = true
		case slices.ContainsFunc(w.ops, (*op).fromAnySource):
			wildcard = w
		default:
			w.ops[0].abandon()
			othersMayEnd = true
		}
	}
	if wildcard == nil || othersMayEnd {
		e.stillSince = time.Time{}
	} else {
		e.abandonWildcards(now)
	}
}

// abandoned reports whether w has had its grace, and no other rank can end it.
func (w *wait) abandoned(now time.Time) bool {
	if w.firstSeen.IsZero() {
		w.firstSeen = now
	}
	return !w.Satisfied() && !slices.ContainsFunc(w.ops, func(o *op) bool { return !o.abandonedByPeers(now) }) &&
		now.Sub(w.firstSeen) >= closeGrace
}

func (o *op) unmatched() bool     { return o.state == posted || o.state == offered }
func (o *op) fromAnySource() bool { return o.peer == nil && o.state != delegated }

func (o *op) abandonedByPeers(now time.Time) bool {
	if o.fromAnySource() {
		return o.comm.size > 1 && o.comm.othersHaveLeft(now)
	}
	return o.unmatched() && o.peer.hasLeft(now)
}

// hasLeft reports whether the peer is lost, or has been in Close for the time of grace.
func (p *peer) hasLeft(now time.Time) bool {
	return p.lost != nil || p.isClosing() && now.Sub(p.closingSince) >= closeGrace
}

// othersHaveLeft reports whether all other ranks of c have. Only a connected rank says that
// it is in Close. So once all connected ones have, this connects to as many more.
func (c *Comm) othersHaveLeft(now time.Time) bool {
	e, left := c.engine, true
	var unknown []int
	for rank := range c.size {
		switch p := e.peers.Get(c.worldRank(rank)); {
		case rank == c.rank:
		case p == nil:
			unknown = append(unknown, c.worldRank(rank))
		case p.lost == nil && !p.isClosing():
			return false
		default:
			left = left && p.hasLeft(now)
		}
	}
	if e.watch.started {
		for _, rank := range unknown[:min(len(unknown), c.size-len(unknown))] {
			e.peer(rank)
		}
	}
	return left && len(unknown) == 0
}

// abandonWildcards is called when every blocked call waits for AnySource, and only this rank
// itself could still send to it. It ends those waits unless some goroutine may yet do so.
func (e *Engine) abandonWildcards(now time.Time) {
	activity := hang.Active // A rank that has sent to itself may do so again from a timer, which has no goroutine yet.
	if e.peers.Get(e.cfg.Rank) == nil {
		e.driver.Unlock()
		activity = e.cfg.Activity()
		e.driver.Lock()
	}
	if activity == hang.Active {
		e.stillSince = time.Time{}
		e.warnOfLongWildcardWait(now)
		return
	}
	if e.stillSince.IsZero() {
		e.stillSince = now
	}
	if still := now.Sub(e.stillSince); e.closing || still == 0 || activity == hang.Uncertain && still < channelGrace {
		return // One look proves nothing, because a goroutine that has just been woken looks blocked.
	}
	// The goroutine that is released may go on to send what the others wait for, so only
	// one wait ends. The receives that are pending now get no grace, or a WaitAll would take
	// that long for each of its requests.
	if w := e.waits.First(); w != nil && w.abandoned(now) {
		first := w.ops[0]
		for o := range e.slots.pending {
			if o.comm == first.comm && o.fromAnySource() {
				o.extend()
				o.abandoned = true
			}
		}
		first.abandon()
	}
}

// warnAfter is how long a wait for AnySource lasts, with all other ranks gone, before the rank says so.
const warnAfter = 20 * time.Second

func (e *Engine) warnOfLongWildcardWait(now time.Time) {
	if w := e.waits.First(); !e.warned && w != nil && w.abandoned(now) && now.Sub(w.firstSeen) >= warnAfter {
		e.warned = true
		e.cfg.Log.Warn("weft: a receive from AnySource waits while all other ranks are in Close; " +
			"only another goroutine of this rank can still send its message")
	}
}

// abandon withdraws o. Later waits for the same peer get no grace.
func (o *op) abandon() {
	o.engine.hasAbandoned = true
	if o.peer != nil {
		o.peer.abandoned = true
	}
	if o.state == offered && o.withdrawing() {
		// If a matched probe has taken the message, the peer lets go of it only when it is asked in Close.
		o.peer.sendControl(control{kind: cancel, send: o.id})
	}
	o.withdraw(peerClosed(o))
}

func (o *op) withdrawIfAbandoned() {
	if o.engine.closing || !o.unmatched() || o.withdrawing() {
		return
	}
	if o.peer != nil && o.peer.abandoned || o.extension != nil && o.abandoned {
		o.abandon()
	}
}
