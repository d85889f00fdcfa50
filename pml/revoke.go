package pml

import (
	"fmt"
	"slices"
	"weak"

	"github.com/weft-hpc/weft/internal/container/paged"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/mtl"
)

// The news of a revocation floods a ring and a binary tree of the communicator's members. The
// tree keeps paths short, and the ring sees that everybody hears. For that each member answers for
// its successor: if that one is lost, or does not know the members, it tells the next itself.
// A rank knows the members only while it has a communicator in use, which it may not have made
// yet, or may have dropped. It remembers the context id in any case, since ids are never reused.
//
// Calls pay nothing for this. A communicator has its table of peers only while it is in use and
// not revoked, and a call that finds no peer there goes to [Comm.resolve].

// scope is what is revoked as one: a communicator, and those that the library has made to serve it.
type scope struct {
	id uint32
	*group
	name *commName
}

// revocation is this rank's part in spreading the news about one context.
type revocation struct {
	scope           // Its group is nil until this rank knows the members.
	successor int   // This is the member that is to carry the news on around the ring.
	awaited   *peer // This is that member, or nil once the ring is closed.
}

type revokeState struct {
	inUse       []weak.Pointer[Comm]
	revocations map[uint32]*revocation // by context id
}

var noPeers paged.Table[peer]

func (c *Comm) revokedError() error {
	return fmt.Errorf("%w: a rank has called Revoke%s; Shrink gives one that works", errs.ErrRevoked, c.OnNamed())
}

// Follow makes c, which has not been used, count as revoked whenever parent is.
func (c *Comm) Follow(parent *Comm) *Comm {
	c.scope, c.library.scope = parent.scope, parent.scope
	return c
}

// Revoke ends what is pending on c and refuses all that comes later, on every rank. It never waits.
func (c *Comm) Revoke() {
	e := c.engine
	e.driver.Enter()
	defer e.driver.Leave()
	if !e.closing {
		e.spread(e.revoke(c.scope.id), c.scope)
	}
}

// Revocation returns an error if c has been revoked.
func (c *Comm) Revocation() error {
	c.engine.driver.Lock()
	defer c.engine.driver.Unlock()
	return c.revocation()
}

func (c *Comm) revocation() error {
	if r := c.engine.revocations; r != nil && r[c.scope.id] != nil {
		return c.revokedError()
	}
	return nil
}

// use opens the fast paths of c, unless it is revoked.
func (c *Comm) use() error {
	e := c.engine
	if r := e.revocations[c.scope.id]; r != nil {
		e.spread(r, c.scope)
		return c.revokedError()
	}
	if len(e.inUse) == cap(e.inUse) {
		e.inUse = slices.DeleteFunc(e.inUse, func(w weak.Pointer[Comm]) bool { return w.Value() == nil })
		e.inUse = slices.Grow(e.inUse, len(e.inUse)) // So the search costs each communicator a constant.
	}
	c.peers, e.inUse = &c.named, append(e.inUse, weak.Make(c))
	return nil
}

// commsInUse yields the communicators that the program has used, and has not dropped.
func (e *Engine) commsInUse(yield func(*Comm) bool) {
	for _, w := range e.inUse {
		if c := w.Value(); c != nil && !yield(c) {
			return
		}
	}
}

// revoke makes a revocation hold on this rank, if it does not yet.
func (e *Engine) revoke(id uint32) *revocation {
	if r := e.revocations[id]; r != nil {
		return r
	}
	if e.revocations == nil {
		e.revocations = map[uint32]*revocation{}
	}
	r := new(revocation)
	e.revocations[id] = r
	for c := range e.commsInUse {
		if c.scope.id == id {
			c.peers, c.hasWildcards = &noPeers, false
			e.spread(r, c.scope)
		}
	}
	for o := range e.slots.pending {
		if o.role != sweeping && o.role != discarding && o.comm.scope.id == id {
			o.withdraw(o.comm.revokedError())
		}
	}
	for o := range e.claims.All {
		if o.role != sweeping && o.comm.scope.id == id {
			o.discardClaim()
		}
	}
	if e.oneSided != nil {
		e.oneSided.Revoked()
	}
	e.driver.Interrupt()
	e.driver.RequestReview()
	return r
}

// spread tells this rank's neighbors among the members, once.
func (e *Engine) spread(r *revocation, s scope) {
	if r.group != nil || !e.mayConnect() {
		return
	}
	r.scope, r.successor = s, s.rank
	e.tellSuccessor(r)
	for _, rank := range slices.Compact([]int{max(s.rank-1, 0) / 2, (s.rank + s.size - 1) % s.size, 2*s.rank + 1, 2*s.rank + 2}) {
		if rank < s.size && rank != s.rank && rank != r.successor {
			e.peer(s.worldRank(rank)).tellRevoked(s.id)
		}
	}
}

// tellSuccessor moves on to the next member in the ring that is not lost.
func (e *Engine) tellSuccessor(r *revocation) {
	for r.awaited = nil; e.mayConnect(); {
		if r.successor = (r.successor + 1) % r.size; r.successor == r.rank {
			return
		}
		if p := e.peer(r.worldRank(r.successor)); p.lost == nil {
			r.awaited = p
			p.tellRevoked(r.id)
			return
		}
	}
}

func (p *peer) tellRevoked(id uint32) { p.sendNews(control{kind: revoked, send: mtl.ID(id)}) }

// onRevocation takes a packet about a revocation.
func (p *peer) onRevocation(c *control) {
	e, id := p.engine, uint32(c.send)
	if c.kind == revoked {
		if e.revoke(id).group == nil {
			p.sendNews(control{kind: passOn, send: c.send})
		}
	} else if r := e.revocations[id]; r != nil && r.awaited == p {
		e.tellSuccessor(r)
	}
}

// skipLostSuccessor sees that no revocation stops at a peer that is lost.
func (e *Engine) skipLostSuccessor(p *peer) {
	for _, r := range e.revocations {
		if r.awaited == p {
			e.tellSuccessor(r)
		}
	}
}
