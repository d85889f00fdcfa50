package pml

import (
	"errors"

	"github.com/weft-hpc/weft/mtl"
)

// A rank whose collective has failed takes part in no later one on that communicator. If a loss
// was the cause, it tells the members that are connected to it, now or later, since any that waits
// for it is. Their collectives then fail in turn. So a loss ends the calls that cannot finish
// without the lost rank, and no others.

// departure says that a rank has left the collectives of a communicator.
type departure struct {
	scope
	lost int // This is the member whose loss was the cause, or ProcNull if it was a revocation.
}

// Depart says that this rank has left the collectives of c, because a member is lost or c is revoked.
func (c *Comm) Depart() {
	e := c.engine
	e.driver.Enter()
	defer e.driver.Leave()
	if e.closed || e.departures[c.Context()] != nil {
		return
	}
	d := &departure{scope: scope{c.Context(), c.scope.group, c.scope.name}, lost: ProcNull}
	if lost := c.lost(); len(lost) > 0 && c.revocation() == nil {
		d.lost = lost[0]
	}
	if e.departures == nil {
		e.departures = map[uint32]*departure{}
	}
	e.departures[d.id] = d
	for _, p := range e.peers.All() {
		p.tellDeparture(d)
	}
	e.driver.RequestReview()
}

func (p *peer) tellDeparture(d *departure) {
	if rank, member := d.rankOf(p.rank); member && rank != d.rank && d.lost != ProcNull {
		p.sendNews(control{kind: departed, send: mtl.ID(d.id), offset: int64(d.lost)})
	}
}

func (p *peer) onDeparture(c *control) {
	if p.departedFor == nil {
		p.departedFor = map[uint32]int{}
	}
	p.departedFor[uint32(c.send)] = int(c.offset)
	p.engine.hasDeparted, p.engine.anyGone = true, true
	p.engine.failStranded()
}

// failStranded ends the operations of collectives whose peers have left them.
func (e *Engine) failStranded() {
	for o := range e.slots.pending {
		o.failIfStranded()
	}
	e.driver.Interrupt()
}

// failIfStranded withdraws o if its peer has left, once this rank's own link has reported the
// loss that was the cause. So [Comm.Lost] has every rank that an error has named.
func (o *op) failIfStranded() {
	if o.peer == nil || o.comm.bits&libraryBit == 0 {
		return
	}
	e, members := o.engine, o.comm.scope
	switch lost, left := o.peer.departedFor[o.comm.Context()]; {
	case !left:
	case lost >= members.size || lost == members.rank:
		o.peer.route.Drop(errors.New("it left a collective for the loss of a rank that is not another member"))
	default:
		if err := e.confirmLoss(members.worldRank(lost)); err != nil {
			o.withdraw(err)
		}
	}
}
