package pml

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/weft-hpc/weft/internal/agree"
	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/progress"
)

// Agreements travel as control packets, so neither a revocation nor a failed collective holds them
// up, and a rank serves them whatever its program does. Those of one communicator run in turn. So
// once one is decided, every survivor has the decision before it, and only the last must be kept.

type agreeState struct {
	series   map[uint64]*series // by the bits of their communicator
	agreeing []*ballot          // These have calls that wait.
}

// series is the agreements of one communicator.
type series struct {
	bits    uint64
	comm    *Comm     // It is nil until this rank first votes.
	ballots []*ballot // These are undecided, and the first is under way.
	round   *agree.Round
	decided uint64       // This counts the agreements, and so is the number of the one under way.
	last    *agree.Round // This has the latest decision.
	early   []arrival    // These are for agreements that this rank has yet to start.
}

// ballot is one call's part in an agreement.
type ballot struct {
	progress.Waiter
	series      *series
	vote        agree.Value
	chooseID    func() uint32
	decision    *agree.Value
	hasDeadline bool
}

type arrival struct {
	from   *peer
	number uint64
	agree.Message
}

// Agree returns the same on all survivors: whether every vote was yes, and every voter had
// acknowledged the loss of each member that has not voted.
func (c *Comm) Agree(ctx context.Context, ok bool) (bool, error) {
	v, err := c.decide(ctx, ok, nil)
	for rank := 0; err == nil && rank < c.size; rank++ {
		switch {
		case v.Voters.Has(rank):
		case !v.Lost.Has(rank):
			err = fmt.Errorf("%w: rank %d has called Close instead", errs.ErrClosed, rank)
		case !v.Acknowledged.Has(rank):
			v.OK = false
		}
	}
	return v.OK && err == nil, err
}

// Survivors returns the same on all of them: their ranks, and an id that one of them has chosen.
// The function chooseID may be called later, from any goroutine, under the engine's lock.
func (c *Comm) Survivors(ctx context.Context, chooseID func() uint32) (ranks []int, id uint32, err error) {
	v, err := c.decide(ctx, true, chooseID)
	if err != nil {
		return nil, 0, err
	}
	e := c.engine
	e.driver.Lock()
	defer e.driver.Unlock()
	for rank := range c.size {
		if !v.Lost.Has(rank) && v.Voters.Has(rank) {
			ranks = append(ranks, rank)
		} else if p := e.peers.Get(c.worldRank(rank)); p != nil {
			p.acknowledged = true
		}
	}
	return ranks, v.ID, nil
}

// decide returns when there is a decision, and this rank's links have reported the losses in it.
func (c *Comm) decide(ctx context.Context, ok bool, chooseID func() uint32) (agree.Value, error) {
	if c == nil || ctx == nil {
		return agree.Value{}, c.refusal(ctx)
	}
	if c.MustRecord(ctx) {
		defer c.Record(&ctx).End()
	}
	e := c.engine
	e.driver.Enter()
	defer e.driver.Leave()
	if e.closing {
		return agree.Value{}, errClosed
	}
	if e.observed() {
		defer e.observe(ctx, "weft: wait for an agreement", UnknownPeer).End(UnknownPeer, 0)
	}
	b := c.cast(ok, chooseID) // Even if ctx has ended, the call counts, and the others get its vote.
	err := e.awaitBallot(ctx, b, func() bool { return b.decision != nil && c.confirmLosses(b.decision.Lost) })
	if err != nil {
		return agree.Value{}, err
	}
	if b.decision.Lost.Has(c.rank) || !b.decision.Voters.Has(c.rank) {
		return agree.Value{}, fmt.Errorf("%w: %w", errs.ErrPeerLost, errExpelled)
	}
	e.discardUnwanted()
	return *b.decision, nil
}

// agreeToClose is the barrier of Close in a job that keeps going. No survivor passes it before all have come.
func (e *Engine) agreeToClose(ctx context.Context) error {
	b := e.world.library.cast(true, nil)
	return e.awaitBallot(ctx, b, func() bool { return b.decision != nil })
}

func (e *Engine) awaitBallot(ctx context.Context, b *ballot, done func() bool) (err error) {
	_, b.hasDeadline = ctx.Deadline()
	e.agreeing = append(e.agreeing, b)
	for err == nil && !e.closed && !e.expelled && !done() {
		err = e.driver.Wait(ctx, &b.Waiter, false)
	}
	e.agreeing = slices.DeleteFunc(e.agreeing, func(other *ballot) bool { return other == b })
	if e.closed {
		return errClosed
	}
	return errors.Join(err, e.expulsion())
}

// confirmLosses reports whether this rank's links have reported them all.
func (c *Comm) confirmLosses(lost agree.Set) (all bool) {
	all = true
	for rank := range lost.All {
		if rank != c.rank && c.engine.confirmLoss(c.worldRank(rank)) == nil {
			all = false
		}
	}
	return all
}

func (e *Engine) seriesOf(bits uint64) *series {
	if e.series == nil {
		e.series = map[uint64]*series{}
	}
	if e.series[bits] == nil {
		e.series[bits] = &series{bits: bits}
	}
	return e.series[bits]
}

// cast votes in the next agreement of c.
func (c *Comm) cast(ok bool, chooseID func() uint32) *ballot {
	s := c.engine.seriesOf(c.bits)
	b := &ballot{series: s, vote: agree.NewVote(c.rank, c.size, ok), chooseID: chooseID}
	for _, rank := range c.ranksOf(c.engine.losses[:c.acknowledged]) {
		b.vote.Acknowledged.Add(rank)
	}
	s.comm, s.ballots = c, append(s.ballots, b)
	s.advance()
	return b
}

// advance hands out a decision that has been reached, and starts the next agreement.
func (s *series) advance() {
	for len(s.ballots) > 0 {
		if s.round == nil {
			s.start(s.ballots[0])
		}
		v, decided := s.round.Decision()
		if !decided {
			return
		}
		s.ballots[0].decision = &v
		s.comm.engine.driver.Satisfy(&s.ballots[0].Waiter)
		s.ballots, s.last, s.round = slices.Delete(s.ballots, 0, 1), s.round, nil
		s.decided++
	}
}

func (s *series) start(b *ballot) {
	c, e, number := s.comm, s.comm.engine, s.decided
	absent := agree.NewSet(c.size)
	for _, p := range e.peers.All() {
		if rank, member := c.rankOf(p.rank); member && p.lost != nil {
			absent.Add(rank)
		}
	}
	for _, rank := range c.lost() {
		b.vote.Lost.Add(rank)
	}
	s.round = agree.Start(agree.Config{
		Rank: c.rank, Size: c.size, ChooseID: b.chooseID,
		Barrier: c == e.world.library, // Ranks in Close take nobody's word for a loss, so they may differ on one for good.
		Send:    func(to int, m agree.Message) { e.peer(c.worldRank(to)).sendAgreement(s.bits, number, m) },
	}, b.vote, absent)
	early := s.early
	s.early = nil
	for _, a := range early {
		s.receive(a)
	}
}

// receive takes a message for any agreement of the series.
func (s *series) receive(a arrival) {
	switch p := a.from; {
	case p.lost != nil || a.number+1 < s.decided:
	case a.number+1 == s.decided:
		s.deliver(s.last, a)
	case a.number == s.decided && s.round != nil:
		s.deliver(s.round, a)
	case !s.willMiss(p.engine, a.number):
		s.early = append(s.early, a)
	case a.WantsAnswer():
		p.sendAgreement(s.bits, a.number, agree.Message{Kind: agree.Absent})
	}
}

// willMiss reports whether this rank has called Close, and so will never vote in an agreement.
func (s *series) willMiss(e *Engine, number uint64) bool {
	return e.closing && s.bits != e.world.library.bits && number >= s.decided+uint64(len(s.ballots))
}

func (s *series) deliver(r *agree.Round, a arrival) {
	switch rank, member := s.comm.rankOf(a.from.rank); {
	case !member || rank == s.comm.rank || !a.Fits(s.comm.size):
		a.from.route.Drop(errors.New("it sent a vote that does not fit the communicator"))
	default:
		if !a.from.isSaidLost() {
			s.comm.confirmLosses(a.Lost) // Members that differ on a loss would wait for each other.
		}
		r.Receive(rank, a.Message)
	}
}

// declineAgreements answers those who wait for a vote that this rank, being in Close, will not cast.
func (e *Engine) declineAgreements() {
	for _, s := range e.series {
		early := s.early
		s.early = nil
		for _, a := range early {
			s.receive(a)
		}
	}
}

// agreeWithout takes a peer that is lost, or has ended in good order, out of all agreements.
func (e *Engine) agreeWithout(p *peer) {
	for _, s := range e.series {
		if s.round == nil {
			continue
		}
		switch rank, member := s.comm.rankOf(p.rank); {
		case !member:
		case slices.Contains(e.losses, p):
			s.round.Lose(rank)
		default:
			s.round.Receive(rank, agree.Message{Kind: agree.Absent})
		}
		s.advance()
	}
	e.wakeAgreeing()
}

func (e *Engine) wakeAgreeing() {
	for _, b := range e.agreeing {
		e.driver.Satisfy(&b.Waiter)
	}
}

// agreementWaits yields an entry for each call of the program that waits for a decision.
func (e *Engine) agreementWaits(yield func(hang.Entry) bool) {
	for _, b := range e.agreeing {
		if s := b.series; s.round != nil && s.comm != e.world.library {
			entry := s.comm.library.WaitEntry(s.round.Awaited())
			if entry.Deadline = b.hasDeadline; !yield(entry) {
				return
			}
		}
	}
}
