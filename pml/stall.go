package pml

import (
	"slices"
	"time"
)

const (
	// closeGrace is how long a wait on a rank that is in Close is left to its
	// context, or to a Cancel, before the library ends it.
	closeGrace = 2 * time.Second
	// A wildcard receive names no peer, so no link watches one for it. So watchAfter
	// the first one, the rank connects to the next watchCount of the communicator.
	watchAfter = time.Second
	watchCount = 64
)

// stalls is what the watch over long waits remembers.
type stalls struct {
	lookedOver time.Time
	scratch    []*waiter
	unwatched  []*group // by the time of their first wildcard
	gaveUp     bool     // on a rank that is in Close
}

// lookOverWaiters deals with the waits that would otherwise never end.
func (e *Engine) lookOverWaiters() {
	now := time.Now()
	if now.Sub(e.lookedOver) < stallTick/2 {
		return
	}
	e.lookedOver = now
	e.nudgeCloser()
	e.watchWildcards(now)
	hopeful := func(o *op) bool { return !o.abandoned(now) }
	for _, w := range e.parkedWaiters() {
		if w.seen.IsZero() {
			w.seen = now
		}
		if w.ends == 0 && len(w.ops) > 0 && !e.closing && now.Sub(w.seen) >= closeGrace && !slices.ContainsFunc(w.ops, hopeful) {
			e.giveUp(w.ops[0])
		}
	}
}

// parkedWaiters returns a copy of the list, as dealing with one may wake others.
func (e *Engine) parkedWaiters() []*waiter {
	e.scratch = e.scratch[:0]
	for w := range e.parked.All {
		e.scratch = append(e.scratch, w)
	}
	return e.scratch
}

// abandoned reports whether o is unmatched and all that could match it have long been
// in Close, where they start no send and post no receive.
func (o *op) abandoned(now time.Time) bool {
	left := func(p *peer) bool {
		return p != nil && (p.lost != nil || p.isClosing() && now.Sub(p.closingSince) >= closeGrace)
	}
	if o.peer != nil {
		return o.unmatched() && left(o.peer)
	}
	c, e := o.comm, o.engine
	if c.size == 1 || e.peers.Get(e.cfg.Rank) != nil {
		return false // a rank that talks to itself may yet do so again
	}
	for rank := range c.size {
		if rank != c.rank && !left(e.peers.Get(c.worldRank(rank))) {
			return false
		}
	}
	return true
}

func (o *op) unmatched() bool { return o.state == posted || o.state == offered }

// giveUp ends a wait for ranks that are in Close. Later waits for them get no grace,
// or a WaitAll would take that long for each of its requests.
func (e *Engine) giveUp(o *op) {
	if o.peer != nil {
		o.peer.givenUp = true
	} else {
		o.comm.givenUp = true
	}
	e.gaveUp = true
	if o.state == offered && o.err != nil {
		// The first request came too early for the peer to sweep the send away.
		o.peer.tell(control{kind: cancel, send: o.id})
	}
	e.withdraw(o, peerClosed(o))
}

func (e *Engine) giveUpAgain(o *op) {
	if !e.closing && o.unmatched() && o.err == nil && (o.peer != nil && o.peer.givenUp || o.peer == nil && o.comm.givenUp) {
		e.giveUp(o)
	}
}

// watchLater notes the first wildcard in a group.
func (c *Comm) watchLater() {
	if c.firstWildcard.IsZero() {
		c.firstWildcard = time.Now()
		c.engine.unwatched = append(c.engine.unwatched, c.group)
	}
}

func (e *Engine) watchWildcards(now time.Time) {
	for len(e.unwatched) > 0 && now.Sub(e.unwatched[0].firstWildcard) >= watchAfter {
		g := e.unwatched[0]
		e.unwatched[0], e.unwatched = nil, e.unwatched[1:]
		for i := 1; i < g.size && i <= watchCount && !e.closing; i++ {
			e.peer(g.worldRank((g.rank + i) % g.size))
		}
	}
}
