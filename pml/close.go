package pml

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/weft-hpc/weft/internal/matching"
)

// closure is how far this rank has come in Close.
type closure struct {
	closing bool // no operation may start
	saidBye bool
	closed  bool // the transport is gone
	closer  *waiter
	rounds  uint64 // of the barrier, one bit for each heard of
	sweeps  bool   // what no receive wants is being refused
	sweeper *op

	sweptAll bool // no envelope is left, so no sweeper may be posted
}

// farewell is how far a peer has come, and what was left unreceived on both sides.
type farewell struct {
	toldClosing      bool
	givenUp          bool // a wait for it was ended, so later ones get no grace
	closingSince     time.Time
	promised         int64 // envelopes that it sent in all
	saidBye, sawOurs bool

	swept, sweptEager, sweptThere leftovers
}

func (f *farewell) isClosing() bool { return !f.closingSince.IsZero() }

// admit adds "the job is closed" to the reasons why an operation cannot start.
func (e *Engine) admit(invalid error) error {
	if e.closing {
		return errClosed
	}
	return invalid
}

// Close ends the engine together with all other ranks. If ctx ends meanwhile, it
// ends the engine alone, and the others see this rank lost.
func (e *Engine) Close(ctx context.Context) error {
	if err := e.world.mayBlock(ctx); err != nil {
		return err
	}
	e.enter()
	if e.closing {
		e.leave()
		return errClosed
	}
	e.closing = true
	err := e.takeLeave(ctx)
	if err == nil {
		err = e.verdict()
	}
	e.leave()
	return errors.Join(err, e.Shutdown())
}

// takeLeave is the closing protocol. A lost peer counts as having done each step.
func (e *Engine) takeLeave(ctx context.Context) error {
	for _, p := range e.peers.All() {
		p.push()
	}
	// A peer that says it is closing has heard of this rank. So after the barrier
	// every rank knows all that have sent to it.
	if err := e.untilPeers(ctx, (*peer).isClosing); err != nil {
		return err
	}
	if err := e.barrier(ctx); err != nil {
		return err
	}
	// Every envelope then meets a receive or is swept, and so every send ends.
	e.sweeps = true
	if err := e.untilPeers(ctx, func(p *peer) bool { return p.isClosing() && p.envelopesIn >= p.promised }); err != nil {
		return err
	}
	e.sweeps, e.sweptAll = false, true
	for o := range e.slots.pending {
		if o.state == posted {
			e.withdraw(o, errUnmatchedAtClose)
		}
	}
	if err := e.until(ctx, func() bool { return e.slots.used == 0 }); err != nil {
		return err
	}
	// A link may lose what is in flight when it closes, so the last word is answered.
	e.saidBye = true
	for _, p := range e.peers.All() {
		p.tell(control{kind: bye, size: p.sweptEager.count, offset: int64(p.sweptEager.tag)})
	}
	return e.untilPeers(ctx, func(p *peer) bool { return p.saidBye && p.sawOurs && !p.hasOutput() })
}

// barrier is a dissemination barrier of control packets, which work when sends no
// longer do.
func (e *Engine) barrier(ctx context.Context) error {
	rank, size := e.cfg.Rank, e.cfg.Size
	for k := 0; 1<<k < size; k++ {
		e.peer((rank + 1<<k) % size).tell(control{kind: round, offset: int64(k)})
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

// until waits for a condition, which it checks whenever anything moves.
func (e *Engine) until(ctx context.Context, done func() bool) error {
	for !e.closed {
		if e.sweeps {
			e.sweep()
		}
		if done() {
			return nil
		}
		e.closer = e.newWaiter()
		err := e.block(ctx, e.closer, false)
		if e.closer = nil; err != nil {
			return err
		}
	}
	return errClosed
}

func (e *Engine) nudgeCloser() {
	if e.closer != nil {
		e.satisfy(e.closer)
	}
}

func (p *peer) owesClosing() bool { return p.engine.closing && !p.toldClosing }

// sendClosing comes after the last envelope, whose count it carries.
func (p *peer) sendClosing() bool {
	p.toldClosing = p.sendControl(&control{kind: closing, size: p.envelopesOut})
	return p.toldClosing
}

func (p *peer) onFarewell(c *control) bool {
	switch {
	case c.kind == closing && !p.isClosing():
		p.closingSince, p.promised = time.Now(), c.size
	case c.kind == round && c.offset < 64:
		p.engine.rounds |= 1 << c.offset
	case c.kind == bye && !p.saidBye:
		p.saidBye, p.sweptThere = true, leftovers{count: c.size, tag: int(c.offset)}
		p.tell(control{kind: byeSeen})
	case c.kind == byeSeen:
		p.sawOurs = true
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
		o := e.newOp(e.world, sweeping, noStatus)
		e.sweeper, o.stays = o, true
		e.slots.assign(o, posted)
		o.ticket = e.transport.Post(matching.Match{Ignore: ^uint64(0), Peer: matching.AnyPeer}, matching.Stay|matching.Consume, o.id)
	}
}

func (p *peer) refuse(env matching.Envelope) {
	p.swept.add(env)
	if env.Kind == kindEager {
		p.sweptEager.add(env) // its send has succeeded, so the sender hears in the bye
	} else {
		p.tell(control{kind: refused, send: env.Send})
	}
}

// Shutdown ends the engine at once, whatever other ranks are doing. Pending
// operations fail. It may be called again.
func (e *Engine) Shutdown() error {
	var err error
	e.lock()
	if !e.closed {
		e.closing, e.closed, e.held = true, true, false
		err = e.transport.Close()
		for _, p := range e.peers.All() {
			p.lost = errClosed
		}
		for o := range e.slots.pending {
			if o.role == sending {
				o.peer.endSend(o, errClosed)
			} else {
				e.complete(o, errClosed)
			}
		}
		e.nudgeCloser()
		e.ring()
	}
	e.mu.Unlock()
	<-e.stopped
	return err
}

// Closed reports whether the engine has ended.
func (e *Engine) Closed() bool {
	e.lock()
	defer e.mu.Unlock()
	return e.closed
}
