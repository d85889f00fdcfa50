package rendezvous

import (
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weft-hpc/weft/internal/job/settings"
)

// leftoverTime is how long a job waits for new processes to replace those of its last attempt.
const leftoverTime = 2 * time.Second

// A roster says who has which place, until the job starts.
//
// A process may be gone though its connection is not, as when its host has lost power. So the
// holder of a place is pinged before another is refused that place, and all are pinged before
// the start.
type roster struct {
	named      map[int]*peer
	unnamed    []*peer      // in the order of their arrival
	applicants []*peer      // They want a place that is taken.
	came       map[int]bool // the places that have been taken by name, if only for a time
	unanswered int          // pings
	notBefore  time.Time    // the earliest time to start

	reached     bool // A hello has come through the port.
	lastRefusal string
}

func newRoster() roster { return roster{named: map[int]*peer{}, came: map[int]bool{}} }

func (r *roster) seated() int { return len(r.named) + len(r.unnamed) }

// onHello acts on a process's hello.
func (c *coordinator) onHello(p *peer) error {
	if c.roster.reached = true; p.Process == c.process {
		p.sendLast(message{Kind: kindAdmit})
	} else if c.outcome.ending() {
		return net.ErrClosed // It may be early for the next job on this port.
	} else if fault := c.fault(p.hello); fault != "" {
		c.refuse(p, fault)
	} else {
		c.addApplicant(p)
	}
	return nil
}

// fault says why a process cannot be part of this job, whoever else comes or goes.
func (c *coordinator) fault(h hello) string {
	switch first := c.name(0); {
	case h.Version != c.Version:
		return fmt.Sprintf("this process speaks wire version %d and %s version %d: build all with one release of weft", h.Version, first, c.Version)
	case h.Nodes != c.Nodes:
		return `only one of this process and the job's first is a "weft run --nodes": start all in the same way`
	case h.KeepGoing != c.KeepGoing:
		return fmt.Sprintf("only one of this process and %s has --keep-going or %s: give all the same", first, settings.EnvKeepGoing)
	case h.Terms != c.Terms && c.Nodes:
		return fmt.Sprintf("this node has --nodes %d -n %d, and %s has --nodes %d -n %d: give all the same", h.Members, h.RanksEach, first, c.Members, c.RanksEach)
	case h.Terms != c.Terms:
		return fmt.Sprintf("this process expects %d ranks, and %s expects %d: give all the same WEFT_SIZE", h.Members, first, c.Members)
	case h.Index < AnyIndex || h.Index >= c.Members:
		return fmt.Sprintf("a job of %d has no %s: %s counts from 0", c.Members, c.name(h.Index), c.indexSetting())
	case h.Index == 0 || c.members != nil:
		return c.noPlaceFor(h)
	}
	return ""
}

func (c *coordinator) noPlaceFor(h hello) string {
	if c.roster.named[h.Index] != nil {
		return fmt.Sprintf("%s is claimed twice: give each process a %s of its own, and end any that is left from an earlier run", c.name(h.Index), c.indexSetting())
	}
	return fmt.Sprintf("the job already has all of its %d %ss: start no more than that, and end any that is left from an earlier run", c.Members, c.unit())
}

func (c *coordinator) refuse(p *peer, why string) {
	c.unseat(p)
	c.roster.lastRefusal = why
	p.sendLast(message{Kind: kindRefuse, Text: why})
}

// addApplicant makes a process an applicant, and pings those that stand in its way.
func (c *coordinator) addApplicant(p *peer) {
	if holders, free := c.holders(p); !free {
		c.ping(holders)
	}
	c.roster.applicants = append(c.roster.applicants, p)
	c.review()
}

// holders reports whether there is a place for p, and if not, whose place it could take.
func (c *coordinator) holders(p *peer) (holders []*peer, free bool) {
	if holder := c.roster.named[p.Index]; holder != nil {
		return []*peer{holder}, false
	}
	return c.roster.unnamed, c.roster.seated() < c.Members
}

func (c *coordinator) ping(peers []*peer) {
	for _, p := range peers {
		if p.pinged.IsZero() {
			p.pinged = time.Now()
			c.roster.unanswered++
			p.send(message{Kind: kindPing})
		}
	}
	c.after(answerTime, c.review)
}

func (c *coordinator) markAnswered(p *peer) {
	if !p.pinged.IsZero() {
		p.pinged = time.Time{}
		c.roster.unanswered--
	}
}

// review answers what applications it can, and starts the job if all are there.
func (c *coordinator) review() {
	r := &c.roster
	r.applicants = slices.DeleteFunc(r.applicants, c.seatOrRefuse)
	if c.members == nil && !c.closed && r.seated() == c.Members && r.unanswered == 0 && !time.Now().Before(r.notBefore) {
		c.startJob()
	}
}

// seatOrRefuse reports false if the applicant must wait for a holder's answer.
func (c *coordinator) seatOrRefuse(p *peer) (answered bool) {
	if p.hasLast {
		return true
	}
	holders, free := c.holders(p)
	yields := func(holder *peer) bool {
		return holder.Leftover && !p.Leftover || !holder.pinged.IsZero() && time.Since(holder.pinged) >= answerTime
	}
	switch i := slices.IndexFunc(holders, yields); {
	case free:
		c.seat(p)
	case i >= 0:
		c.refuse(holders[i], "a newer process has taken this one's place, as it does when a job is started again")
		c.seat(p)
	case slices.ContainsFunc(holders, func(holder *peer) bool { return !holder.pinged.IsZero() }):
		return false
	default:
		c.refuse(p, c.noPlaceFor(p.hello))
	}
	return true
}

func (c *coordinator) seat(p *peer) {
	r := &c.roster
	if p.seated = true; p.Index == AnyIndex {
		r.unnamed = append(r.unnamed, p)
	} else {
		r.named[p.Index], r.came[p.Index] = p, true
	}
	p.send(message{Kind: kindAdmit})
	if r.seated() == c.Members {
		c.pingAll()
	}
}

func (c *coordinator) unseat(p *peer) {
	if !p.seated {
		return
	}
	c.markAnswered(p)
	if p.seated = false; p.Index == AnyIndex {
		c.roster.unnamed = slices.DeleteFunc(c.roster.unnamed, func(q *peer) bool { return q == p })
	} else {
		delete(c.roster.named, p.Index)
	}
}

func (c *coordinator) seatedPeers() (seated []*peer) {
	for p := range c.peers {
		if p.seated {
			seated = append(seated, p)
		}
	}
	return seated
}

// pingAll pings all members, once every place is taken.
func (c *coordinator) pingAll() {
	all := c.seatedPeers()
	c.ping(all)
	if c.roster.notBefore = (time.Time{}); slices.ContainsFunc(all, func(p *peer) bool { return p.Leftover }) {
		c.roster.notBefore = time.Now().Add(leftoverTime)
		c.after(leftoverTime, c.review)
	}
}

// startJob gives the places that nobody has named to the others, in the order of their arrival.
func (c *coordinator) startJob() {
	c.members, c.fence.data = make([]*peer, c.Members), make([][]byte, c.Members)
	unnamed := c.roster.unnamed
	for index := range c.members {
		p := c.roster.named[index]
		if p == nil {
			p, unnamed = unnamed[0], unnamed[1:]
		}
		p.Index, c.members[index] = index, p
	}
	address := c.outwardAddress()
	for _, p := range c.members {
		p.send(message{Kind: kindStart, Index: p.Index, Address: address})
	}
}

// gaveUp tells a process why the job has not started. If it is member 0, all are told.
func (c *coordinator) gaveUp(p *peer) {
	if c.members != nil {
		return // The start has crossed its message.
	}
	absent := c.describeAbsent()
	c.unseat(p)
	p.sendLast(message{Kind: kindRefuse, Text: absent})
	if p.Process == c.process {
		for other := range c.peers {
			c.unseat(other)
			other.sendLast(message{Kind: kindRefuse, Text: fmt.Sprintf("%s has given up waiting: %s", c.name(0), absent)})
		}
	}
	c.review()
}

// describeAbsent says who keeps the job from starting, and what is known of why.
func (c *coordinator) describeAbsent() string {
	r := &c.roster
	var never, gone, silent []int
	for index := range c.Members {
		switch p := r.named[index]; {
		case p == nil && r.came[index]:
			gone = append(gone, index)
		case p == nil:
			never = append(never, index)
		case !p.pinged.IsZero():
			silent = append(silent, index)
		}
	}
	facts := slices.Concat(c.list(never, "never came"), c.list(gone, "came and left"), c.list(silent, "stopped answering"))
	if len(r.unnamed) > 0 {
		facts = []string{fmt.Sprintf("%d of the %d %ss came, %d of them with no %s", r.seated(), c.Members, c.unit(), len(r.unnamed), c.indexSetting())}
	}
	if r.lastRefusal != "" {
		facts = append(facts, fmt.Sprintf("a process was refused with %q", r.lastRefusal))
	}
	if failed := c.acceptor.failedHandshakes(); failed > 0 {
		facts = append(facts, fmt.Sprintf("connections that did not show the same token: %d", failed))
	}
	return strings.Join(facts, "; ")
}

// list returns a statement such as "ranks 1, 4-7 never came", unless it would name nobody.
func (c *coordinator) list(indexes []int, predicate string) []string {
	const maxRuns = 64
	if len(indexes) == 0 {
		return nil
	}
	var runs []string
	rest := indexes
	for len(rest) > 0 && len(runs) < maxRuns {
		run, n := strconv.Itoa(rest[0]), 1
		for n < len(rest) && rest[n] == rest[0]+n {
			n++
		}
		if n > 2 {
			run += fmt.Sprint("-", rest[n-1])
		} else {
			n = 1
		}
		runs, rest = append(runs, run), rest[n:]
	}
	subject := c.unit() + " "
	if len(indexes) > 1 {
		subject = c.unit() + "s "
	}
	if subject += strings.Join(runs, ", "); len(rest) > 0 {
		subject += fmt.Sprintf(" and %d more", len(rest))
	}
	return []string{subject + " " + predicate}
}
