package pml

// onLost fails everything that depends on the peer. Eager messages that it had
// sent whole can still be received.
func (p *peer) onLost(why error) {
	e := p.engine
	p.lost, p.controls = errClosed, nil
	p.sendQueued() // This takes it off the backlog.
	if p.saidBye && p.foreign() {
		p.onParted()
	} else if !p.saidBye || !e.saidBye { // Otherwise the peer has closed in good order, and no message is pending.
		p.failOperations(e.cfg.PeerError(p.rank, why))
	}
	if e.oneSided != nil {
		e.oneSided.Lost(p.rank, p.lost)
	}
	e.goOnWithout(p)
	p.releaseLink()
}

func (p *peer) failOperations(loss error) {
	e := p.engine
	p.lost, e.anyGone = loss, true
	e.losses = append(e.losses, p)
	e.suspect(p.rank)
	for o := range e.slots.pending {
		switch {
		case o.peer == p && o.role == sending:
			p.endSend(o, p.lost)
		case o.peer == p && o.state != posted:
			o.completeWith(p.lost)
		case o.peer == p:
			o.withdraw(p.lost)
		case o.peer == nil && o.role != sweeping && o.waitsForMatch():
			if _, member := o.comm.rankOf(p.rank); member {
				o.comm.noteWildcardFailed(len(e.losses))
				o.withdraw(p.lost)
			}
		}
	}
}

// failIfSenderLost withdraws a post that would wait for a lost rank.
func (o *op) failIfSenderLost() {
	if o.state == posted && o.waitsForMatch() {
		if err := o.comm.lostSender(o.status.Source); err != nil {
			o.withdraw(err)
		} else {
			o.failIfStranded()
		}
	}
}

// lostSender returns the reason, if any, not to wait for a message from src.
// A wildcard reports each loss in its communicator, so that no receive waits
// in ignorance of it, and then goes on serving the living, while there are any.
// Once the program has acknowledged the last of them, it may still be sending to itself.
func (c *Comm) lostSender(src int) error {
	e := c.engine
	if src != AnySource {
		return e.peer(c.worldRank(src)).lost
	}
	var last error
	dead, acknowledged := 0, true
	for i, p := range e.losses {
		if _, member := c.rankOf(p.rank); !member {
			continue
		}
		if i >= c.lossesTold {
			c.noteWildcardFailed(i + 1)
			return p.lost
		}
		dead, last, acknowledged = dead+1, p.lost, i < c.acknowledged
	}
	if dead < c.size-1 || acknowledged {
		return nil
	}
	return last
}
