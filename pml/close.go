package pml

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/matching"
)

// closeState is how far this rank has come in Close.
type closeState struct {
	closing   bool // No operation may start.
	inBarrier bool // The barrier has begun, or is over.
	saidBye   bool
	closed    bool   // The transport is gone.
	rounds    uint64 // This has a bit for each round of the barrier whose packet has come.

	sweeps   bool // Messages that no receive wants are being taken and refused.
	sweptAll bool // The sweep is over, and it is too late for a new peer to join in.
	sweeper  *op  // This is the claim that takes the next of them.

	excusedContexts map[uint32]bool // This keeps the answers of [Engine.excusesMessage].
}

// peerCloseState is how far a peer has come in Close, and what was left unreceived on both sides.
type peerCloseState struct {
	toldClosing        bool      // It has been told that this rank is in Close.
	closingSince       time.Time // This is when it said that it is in Close, or zero.
	envelopesDue       int64     // This is how many it had sent by then, which is all.
	abandoned          bool      // A wait for it has been ended, so later ones get no grace.
	saidBye, sawOurBye bool

	swept      unreceived // These are its messages that this rank never received.
	sweptEager unreceived // These are the eager ones among them, whose sends had succeeded.
	sweptThere unreceived // These are this rank's eager messages that it never received.
}

func (f *peerCloseState) isClosing() bool { return !f.closingSince.IsZero() }

// Close waits for the tasks, and ends the engine together with all other ranks. If ctx ends
// meanwhile, it ends the engine alone, and the others see this rank lost.
func (e *Engine) Close(ctx context.Context) error {
	if !e.world.canStart(ctx) {
		return e.world.refusal(ctx)
	}
	if e.profile != nil {
		return e.recordClose(ctx)
	}
	return e.close(ctx)
}

func (e *Engine) close(ctx context.Context) error {
	e.driver.Enter()
	if e.awaitTasks(ctx); e.oneSided != nil && !e.closing {
		e.oneSided.Quiesce(ctx, errClosed)
	}
	if e.closing {
		e.driver.Leave()
		return errClosed
	}
	e.refuseOperations()
	e.declineAgreements()
	e.driver.StartBackgroundProgress()
	err := e.closeHandshake(ctx)
	if err == nil {
		err = e.closeErrors()
	}
	e.driver.Leave()
	return errors.Join(err, e.shutdown())
}

func (e *Engine) refuseOperations() {
	e.closing = true
	e.launchDeferred()
	for _, p := range e.peers.All() {
		p.setInjectLimit()
	}
}

// closeHandshake is the closing protocol. A lost peer counts as having done each step.
func (e *Engine) closeHandshake(ctx context.Context) error {
	for _, p := range e.peers.All() {
		p.sendQueued()
	}
	if err := e.awaitAllClosing(ctx); err != nil {
		return err
	}
	// Every envelope then meets a receive or is swept, and so every send ends.
	e.sweeps = true
	if err := e.untilPeers(ctx, func(p *peer) bool { return p.isClosing() && p.envelopesIn >= p.envelopesDue }); err != nil {
		return err
	}
	e.sweeps, e.sweptAll = false, true
	for o := range e.slots.pending {
		if o.state == posted {
			o.withdraw(errUnmatchedAtClose)
		}
	}
	if err := e.until(ctx, func() bool { return e.slots.used == 0 }); err != nil {
		return err
	}
	// A link may lose what is in flight when it closes, so the last word is answered.
	e.saidBye = true
	for _, p := range e.peers.All() {
		p.sendControl(control{kind: bye, size: p.sweptEager.count, offset: int64(p.sweptEager.firstTag)})
	}
	return e.untilPeers(ctx, func(p *peer) bool { return (p.saidBye || p.foreign()) && p.sawOurBye && !p.hasOutput() })
}

// awaitAllClosing returns when every rank is in Close. A peer that says it is closing has heard of
// this rank. So after the barrier every rank knows all that have sent to it.
func (e *Engine) awaitAllClosing(ctx context.Context) error {
	if e.observed() {
		defer e.observe(ctx, "weft: wait in Close", UnknownPeer).End(UnknownPeer, 0)
	}
	if err := e.untilPeers(ctx, (*peer).isClosing); err != nil {
		return err
	}
	return e.barrier(ctx)
}

// barrier is a dissemination barrier of control packets, which work when sends no
// longer do.
func (e *Engine) barrier(ctx context.Context) error {
	rank, size := e.cfg.Rank, e.cfg.Size
	if e.inBarrier = true; e.cfg.Settings.KeepGoing {
		return e.agreeToClose(ctx)
	}
	for k := 0; 1<<k < size; k++ {
		e.peer((rank + 1<<k) % size).sendControl(control{kind: round, offset: int64(k)})
		from := e.peer((rank - 1<<k + size) % size)
		if err := e.until(ctx, func() bool { return e.rounds&(1<<k) != 0 || from.lost != nil }); err != nil {
			return err
		}
	}
	return nil
}

func (e *Engine) untilPeers(ctx context.Context, done func(*peer) bool) error {
	return e.until(ctx, func() bool {
		return !slices.ContainsFunc(e.peers.All(), func(p *peer) bool { return p.lost == nil && !done(p) })
	})
}

// until waits for a condition, and sweeps meanwhile if it is time to.
func (e *Engine) until(ctx context.Context, done func() bool) error {
	err := e.driver.Until(ctx, func() bool {
		if e.sweeps && !e.closed {
			e.sweep()
		}
		return e.closed || done()
	})
	if err == nil && e.closed {
		return errClosed
	}
	return err
}

func (p *peer) owesClosing() bool { return (p.engine.closing || p.parting()) && !p.toldClosing }

// sendClosing comes after the last envelope, whose count it carries.
func (p *peer) sendClosing() bool {
	p.toldClosing = p.tryControl(&control{kind: closing, size: p.envelopesOut})
	return p.toldClosing
}

func (p *peer) onClosePacket(c *control) bool {
	switch {
	case c.kind == closing && !p.isClosing():
		p.closingSince, p.envelopesDue = time.Now(), c.size
		if p.foreign() {
			p.setInjectLimit()
			p.sendQueued() // This answers, behind the sends that have begun.
		}
	case c.kind == round && c.offset < 64:
		p.engine.rounds |= 1 << c.offset
	case c.kind == bye && !p.saidBye:
		p.saidBye, p.sweptThere = true, unreceived{count: c.size, firstTag: uint32(c.offset)}
		p.sendControl(control{kind: byeSeen})
	case c.kind == byeSeen:
		p.sawOurBye = true
	default:
		return false
	}
	return true
}

// sweep refuses the messages that were claimed and never received, and keeps a
// claim of anything at all posted behind the program's own receives.
func (e *Engine) sweep() {
	for {
		for o := range e.claims.All {
			e.claims.Remove(&o.node)
			o.peer.refuse(o.envelope)
		}
		if e.sweeper != nil && e.sweeper.state == posted {
			return
		}
		o := e.newOp()
		o.role, o.mode, o.comm, o.peer, o.status = sweeping, matching.Receive, e.world, nil, noStatus
		e.sweeper = o
		e.slots.reserve()
		e.slots.assign(o, posted)
		o.ticket = e.transport.Post(matching.Match{Ignore: ^uint64(0), Peer: matching.AnyPeer}, matching.Receive, o.id)
	}
}

func (p *peer) refuse(env matching.Envelope) {
	if env.Kind != kindEager {
		p.sendControl(control{kind: refused, send: env.SendID})
	}
	if p.engine.excusesMessage(env.Bits) {
		return
	}
	if p.swept.add(env); env.Kind == kindEager {
		p.sweptEager.add(env) // Its send has succeeded, so the sender hears of it in the goodbye.
	}
}

// Shutdown ends the engine at once, whatever other ranks are doing. Pending
// operations fail. It may be called again.
func (e *Engine) Shutdown() error {
	e.profile.Finish(errNoClose)
	return e.shutdown()
}

var errNoClose = errors.New("it left the job without Close")

func (e *Engine) shutdown() error {
	var err error
	e.driver.Lock()
	if !e.closed {
		e.refuseOperations()
		e.closed = true
		e.driver.Stop()
		err = e.transport.Close()
		for _, p := range e.peers.All() {
			p.lost = errClosed
		}
		for o := range e.slots.pending {
			if o.role == sending {
				o.peer.endSend(o, errClosed)
			} else {
				o.completeWith(errClosed)
			}
		}
		if e.oneSided != nil {
			e.oneSided.Stop(errClosed)
		}
		e.wakeAgreeing()
		e.wakeAborting()
	}
	e.driver.Unlock()
	e.driver.Join()
	return err
}

// Closed reports whether the engine has ended.
func (e *Engine) Closed() bool {
	e.driver.Lock()
	defer e.driver.Unlock()
	return e.closed
}
