package agree

import "slices"

// Config is what a member needs for one agreement. Its functions must not call the [Round].
type Config struct {
	Rank, Size int
	// Send sends a message to another member, and does not keep it.
	Send func(to int, m Message)
	// ChooseID, if it is not nil, gives [Value.ID]. It is called only if this member decides.
	ChooseID func() uint32
	// Barrier says that it matters only that all survivors have voted, and not that they decide
	// alike. The round then ends even if they go on differing about who is lost.
	Barrier bool
}

// Round is one member's part in one agreement.
type Round struct {
	Config
	value   Value
	decided bool

	gone     Set // These are lost or absent.
	asked    Set
	answered Set // In a barrier, these have been sent the votes though they are not the parent.
	heard    Set // These have sent their votes.
	owed     Set // These wait for the decision from this member.
	votedFor int // This is the parent that has been sent the votes, or none.
	awaited  int
}

const none = -1

// Start casts a vote. The ranks in its set Lost, and those in absent, will send nothing more.
func Start(cfg Config, vote Value, absent Set) *Round {
	r := &Round{
		Config: cfg, value: vote.clone(), votedFor: none, answered: NewSet(cfg.Size),
		gone: slices.Clone(absent), asked: NewSet(cfg.Size), heard: NewSet(cfg.Size), owed: NewSet(cfg.Size),
	}
	for rank := range vote.Lost.All {
		r.gone.Add(rank)
	}
	r.advance()
	return r
}

// Decision returns the decision, once there is one.
func (r *Round) Decision() (v Value, decided bool) { return r.value, r.decided }

// Awaited returns a member for which this one waits, while there is no decision.
func (r *Round) Awaited() int { return r.awaited }

// Lose takes the report of a member's death.
func (r *Round) Lose(rank int) {
	if !r.decided {
		r.gone.Add(rank)
		r.value.Lost.Add(rank)
		r.advance()
	}
}

// Receive takes a message that [Message.Fits] the group.
func (r *Round) Receive(from int, m Message) {
	if r.decided {
		if m.WantsAnswer() {
			r.Send(from, Message{Decision, r.value})
		}
		return
	}
	switch m.Kind {
	case Ask:
		r.owed.Add(from)
	case Vote:
		r.owed.Add(from)
		r.heard.Add(from)
		r.value.merge(m.Value)
	case Absent:
		r.gone.Add(from)
	case Decision:
		r.value = m.clone()
		r.announce(from)
		return
	}
	r.advance()
}

// advance takes the step that is due. It is the same after every event, as any may change the tree.
func (r *Round) advance() {
	parent := r.parent()
	r.awaited = none
	r.askBelow(r.Rank)
	if parent == none && r.Rank > 0 {
		r.askAt(0)
	}
	switch {
	case r.awaited != none:
	case parent == none:
		if r.ChooseID != nil {
			r.value.ID = r.ChooseID()
		}
		r.announce(none)
	default:
		if r.awaited = parent; r.votedFor != parent {
			r.votedFor = parent
			r.Send(parent, Message{Vote, r.value})
		}
		if r.Barrier {
			r.answerOthers(parent)
		}
	}
}

// answerOthers sends the votes to those who have asked because they take the parent for lost.
// Only a lower rank asks, and only a higher one votes.
func (r *Round) answerOthers(parent int) {
	for rank := range r.owed.All {
		if rank < r.Rank && rank != parent && !r.gone.Has(rank) && !r.answered.Has(rank) {
			r.answered.Add(rank)
			r.Send(rank, Message{Vote, r.value})
		}
	}
}

// parent returns none for the root.
func (r *Round) parent() int {
	for rank := r.Rank; rank > 0; {
		if rank = (rank - 1) / 2; !r.gone.Has(rank) {
			return rank
		}
	}
	for rank := range r.Rank {
		if !r.gone.Has(rank) {
			return rank
		}
	}
	return none
}

func (r *Round) askBelow(rank int) {
	r.askAt(2*rank + 1)
	r.askAt(2*rank + 2)
}

// askAt waits for the votes of a subtree: from its top or, if that is gone, from those below.
// A member that is asked is thereby watched, and can say that it has a decision already.
func (r *Round) askAt(rank int) {
	switch {
	case rank >= r.Size || rank == r.Rank:
	case r.gone.Has(rank):
		r.askBelow(rank)
	case !r.heard.Has(rank):
		if r.awaited = rank; !r.asked.Has(rank) {
			r.asked.Add(rank)
			r.Send(rank, Message{Ask, r.value})
		}
	}
}

// announce makes the value the decision, and passes it on to all who wait but its source.
func (r *Round) announce(source int) {
	r.decided, r.ChooseID = true, nil // A round that is kept to answer others must not keep what that refers to.
	for rank := range r.owed.All {
		if rank != source && !r.gone.Has(rank) {
			r.Send(rank, Message{Decision, r.value})
		}
	}
}
