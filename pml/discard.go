package pml

import (
	"github.com/weft-hpc/weft/datatype"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/mtl"
)

// No receive will ever take a message on a revoked communicator, or one for the collectives that
// this rank has left. A sender withdraws such a message if it still waits for it. An eager one is
// received here into no buffer, which frees its memory and repays its credit.

// unwanted reports whether no receive can be posted for an envelope with these bits.
func (e *Engine) unwanted(bits uint64) bool {
	id := uint32(bits >> 32)
	return e.revocations[id] != nil || bits&libraryBit != 0 && e.departures[id] != nil
}

// discardUnwanted must not be called from an upcall.
func (e *Engine) discardUnwanted() {
	if len(e.revocations)+len(e.departures) == 0 || e.closing {
		return
	}
	var found []matching.Match
	awaited := map[matching.Match]bool{} // A receive would take the older message, and tell its sender of success.
	for from, env := range e.transport.Unmatched {
		switch m := (matching.Match{Bits: env.Bits, Peer: from}); {
		case !e.unwanted(env.Bits) || awaited[m]:
		case env.Kind == kindEager || e.peer(int(from)).lost != nil:
			found = append(found, m)
		default:
			awaited[m] = true
		}
	}
	for _, m := range found {
		o := e.newOp()
		o.comm, o.peer = e.world, e.peer(int(m.Peer))
		o.startDiscarding()
		o.ticket = e.transport.Post(m, matching.Consume, o.id)
	}
}

// startDiscarding makes o pending. Nobody collects it, so its record is left to the garbage collector.
func (o *op) startDiscarding() {
	o.role, o.mode, o.buf = discarding, matching.Consume, datatype.Buffer{}
	o.engine.slots.reserve()
	o.engine.slots.assign(o, posted)
}

// discardClaim gives up the message that a matched probe has taken on a revoked communicator.
func (o *op) discardClaim() {
	e, p := o.engine, o.peer
	e.claims.Remove(&o.node)
	if o.envelope.Kind == kindEager {
		o.startDiscarding()
		p.envelopesIn-- // The claim has counted it, and the receive will.
		(*upcalls)(e).Matched(o.id, mtl.Peer(p.rank), o.envelope, o.copied)
	} else {
		p.sendControl(control{kind: revoked, send: mtl.ID(o.comm.scope.id)}) // The sender then expects the answer.
		p.sendControl(control{kind: withdrawn, send: o.envelope.SendID})
	}
	e.bytes.Put(o.copied)
	o.copied = nil
}
