package pml

// onLost fails everything that depends on the peer. Eager messages that it had
// sent whole can still be received.
func (p *peer) onLost(why error) {
	e := p.engine
	p.lost = e.cfg.PeerError(p.rank, why)
	p.controls = nil
	p.push() // leaves the backlog
	if p.saidBye && e.saidBye {
		return // the orderly end, with nothing pending
	}
	e.losses = append(e.losses, p)
	for o := range e.slots.pending {
		switch {
		case o.peer == p && o.role == sending:
			p.endSend(o, p.lost)
		case o.peer == p && o.state != posted:
			e.complete(o, p.lost)
		case o.peer == p:
			e.withdraw(o, p.lost)
		case o.peer == nil && o.role != sweeping && o.stays:
			if _, member := o.comm.rankOf(p.rank); member {
				o.comm.lossesTold = len(e.losses)
				e.withdraw(o, p.lost)
			}
		}
	}
}

// lostSender returns the reason, if any, not to wait for a message from src.
// A wildcard reports each loss in its communicator once, so that no receive waits
// in ignorance of it, and then goes on serving the living, while there are any.
func (c *Comm) lostSender(src int) error {
	e := c.engine
	if src != AnySource {
		return e.peer(c.worldRank(src)).lost
	}
	var last error
	dead := 0
	for i, p := range e.losses {
		if _, member := c.rankOf(p.rank); !member {
			continue
		}
		if i >= c.lossesTold {
			c.lossesTold = i + 1
			return p.lost
		}
		dead, last = dead+1, p.lost
	}
	if dead < c.size-1 {
		return nil
	}
	return last
}
