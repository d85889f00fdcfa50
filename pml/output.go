package pml

// What finds no room in a peer's link waits in that peer's queues, and the peer joins the
// engine's backlog. Each poll then tries those queues again.

// sendControl sends a control packet as soon as there is room.
func (p *peer) sendControl(c control) {
	if p.lost != nil || len(p.controls) == 0 && p.tryControl(&c) {
		return
	}
	p.controls = append(p.controls, c)
	p.retryLater()
}

func (p *peer) tryControl(c *control) bool {
	packet := p.route.ReserveControl(controlSize)
	if packet == nil {
		return false
	}
	c.encode(packet)
	p.route.Commit(false)
	return true
}

func (p *peer) setInjectLimit() {
	p.injectLimit = min(p.maxEager, p.maxPayload)
	if p.backlogged() || p.engine.closing || p.parting() {
		p.injectLimit = -1
	}
}

// backlogged reports whether something waits for room.
func (p *peer) backlogged() bool { return p.backlog.Owner != nil }

func (p *peer) retryLater() {
	if !p.backlogged() {
		p.engine.backlog.Push(&p.backlog, p)
		p.engine.updateBacklogged()
		p.engine.retries++
		p.setInjectLimit()
	}
}

func (e *Engine) updateBacklogged() {
	e.driver.SetBacklogged(!e.backlog.Empty() || e.oneSidedBacklogged || !e.deferrals.Empty())
}

func (e *Engine) drainBacklog() (packets int) {
	e.launchDeferred()
	for p := range e.backlog.All {
		packets += p.sendQueued()
	}
	if e.oneSidedBacklogged {
		packets += e.oneSided.Retry()
	}
	return packets
}

// maxPacketsAtOnce is the most packets that one call of sendQueued sends, so that the lock is never held
// for long.
const maxPacketsAtOnce = 16

// sendQueued sends what is waiting, and returns the number of packets that left. It is
// the only place where anything is tried again.
func (p *peer) sendQueued() (packets int) {
	for ; p.hasOutput(); packets++ {
		if packets == maxPacketsAtOnce || !p.sendNext() {
			p.retryLater()
			return packets
		}
	}
	if p.backlogged() {
		p.engine.backlog.Remove(&p.backlog)
		p.engine.updateBacklogged()
		p.setInjectLimit()
	}
	return packets
}

func (p *peer) hasOutput() bool {
	return p.lost == nil && (len(p.controls)+len(p.agreeMessages) > 0 || !p.sends.Empty() || !p.streams.Empty() || p.owesClosing())
}

// sendNext sends one packet, and reports false if there is no room for it.
func (p *peer) sendNext() bool {
	switch {
	case len(p.controls) > 0:
		if !p.tryControl(&p.controls[0]) {
			return false
		}
		if p.controls = p.controls[1:]; len(p.controls) == 0 {
			p.controls = nil // An empty slice would keep the array of a whole burst.
		}
		return true
	case len(p.agreeMessages) > 0:
		return p.sendAgreementPiece()
	case !p.sends.Empty():
		return p.sendNextPacketOf(p.sends.First())
	case !p.streams.Empty():
		return p.stream(p.streams.First())
	}
	return p.sendClosing()
}
