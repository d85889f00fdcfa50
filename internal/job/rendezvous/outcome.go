package rendezvous

import (
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/job/monitor"
)

// An outcome is what the coordinator knows of how the job ends.
//
// At the first failure it tells all members to stop, and each leaves with the failures of its
// ranks. It decides which of those came first as soon as it has heard from the members that
// [monitor.Blame] leads to. If all members leave with no failure, the job has succeeded.
type outcome struct {
	first    monitor.Failure // the first that was heard of; its status is 0 until then
	failures map[int]monitor.Failure
	leavers  []*peer
	waiting  bool // The time is running for a lost rank's member to be heard.
	decided  bool
}

func (o *outcome) ending() bool { return o.first.Status != 0 || len(o.leavers) > 0 }

func (c *coordinator) owner(rank int) *peer { return c.members[rank/c.RanksEach] }

func (c *coordinator) hasRank(rank int) bool { return 0 <= rank && rank < c.Ranks() }

// isValid reports whether a member may speak of these failures.
func (c *coordinator) isValid(p *peer, failures ...monitor.Failure) bool {
	return !slices.ContainsFunc(failures, func(f monitor.Failure) bool {
		own := f.Rank == monitor.NoRank || c.hasRank(f.Rank) && c.owner(f.Rank) == p
		return !own || f.Status < 1 || f.Status > 255 || f.Lost != monitor.NoRank && !c.hasRank(f.Lost)
	})
}

func (c *coordinator) fail(f monitor.Failure) {
	c.record(f)
	c.decide(false)
}

func (c *coordinator) record(f monitor.Failure) {
	o := &c.outcome
	if o.first.Status == 0 {
		o.first, o.failures = f, map[int]monitor.Failure{}
		c.acceptor.close()
		c.broadcast(message{Kind: kindStop, Failure: f})
	}
	if f.Rank != monitor.NoRank {
		o.failures[f.Rank] = f
	}
}

func (c *coordinator) leave(p *peer, failures []monitor.Failure) {
	if p.left {
		return
	}
	p.left, c.outcome.leavers = true, append(c.outcome.leavers, p)
	c.acceptor.close() // The process may start the next job at once, and must not be refused by this one.
	for _, f := range failures {
		c.record(f)
	}
	c.checkFence()
	c.decide(false)
}

// lose acts on the end of a member's connection.
func (c *coordinator) lose(p *peer, why error) {
	if c.KeepGoing && c.fence.entered == 0 {
		c.leave(p, nil)
		return
	}
	var failures []monitor.Failure
	f := c.lossOf(p.Index, why)
	for ; f.Rank < (p.Index+1)*c.RanksEach; f.Rank++ {
		if _, known := c.outcome.failures[f.Rank]; !known {
			failures = append(failures, f)
		}
	}
	c.leave(p, failures)
}

// lossOf returns the failure of a member whose connection has ended before it left.
func (t Terms) lossOf(index int, why error) monitor.Failure {
	text := fmt.Sprintf("%s was lost: %v", t.name(index), why)
	if hungUp(why) && t.Nodes {
		text = fmt.Sprintf("the weft run of %s ended before its ranks", t.name(index))
	} else if hungUp(why) {
		text = t.name(index) + " ended without calling Close"
	}
	return monitor.Failure{Status: 1, Text: text, Rank: index * t.RanksEach, Lost: monitor.NoRank}
}

// checkFence fails the job if members wait in a fence for one that has left.
func (c *coordinator) checkFence() {
	if o := &c.outcome; c.fence.entered > 0 && len(o.leavers) > 0 && o.first.Status == 0 {
		rank := o.leavers[0].Index * c.RanksEach
		text := fmt.Sprintf("rank %d exited without calling Init, and the other ranks wait for it there", rank)
		c.fail(monitor.Failure{Status: 1, Text: text, Rank: rank, Lost: monitor.NoRank})
	}
}

// decide ends the job if its outcome is known, or if it must be decided now.
func (c *coordinator) decide(now bool) {
	o := &c.outcome
	awaits := func(rank int) bool { return !now && rank != monitor.NoRank && !c.owner(rank).left }
	f := o.first
	switch {
	case o.decided, f.Status == 0 && !now && len(o.leavers) < c.Members, f.Status != 0 && awaits(f.Rank):
		return
	case f.Status != 0 && f.Rank != monitor.NoRank:
		if f = monitor.Blame(o.failures[f.Rank], o.failures); awaits(f.Lost) {
			c.awaitLostRank()
			return
		}
	}
	o.decided = true
	for _, p := range c.members {
		p.sendLast(message{Kind: kindEnd, Failure: f})
	}
}

// awaitLostRank limits the wait for a rank that a failed one had lost. It may have died, but
// it may as well be behind a cut in the network.
func (c *coordinator) awaitLostRank() {
	if !c.outcome.waiting {
		c.outcome.waiting = true
		c.after(answerTime, func() { c.decide(true) })
	}
}
