package agree_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/agree"
)

// A simulation runs one agreement, and lets a seed choose the order of all events. It gives the
// protocol no more than a link does: only a member that has had contact with a dead one is told,
// and of the messages that the dead one had sent, the last may be lost.
type simulation struct {
	random   *rand.Rand
	members  []*member
	channels map[[2]int]*channel
	ready    []func() // Any of these events may be the next.
	steps    int
	barrier  bool
}

type member struct {
	rank         int
	yes          bool
	dead, absent bool
	round        *agree.Round
	lost         agree.Set
	early        []func() // These messages came before it had voted.
}

// A channel carries the messages of one member to another, and then nil for its death.
type channel struct {
	queue [][]byte
	ended bool
}

func newSimulation(size int, seed uint64) *simulation {
	s := &simulation{random: rand.New(rand.NewPCG(seed, uint64(size))), channels: map[[2]int]*channel{}}
	for rank := range size {
		m := &member{rank: rank, yes: s.random.IntN(2*size) > 0, lost: agree.NewSet(size)}
		s.members = append(s.members, m)
		s.ready = append(s.ready, func() { s.vote(m) })
	}
	return s
}

func (s *simulation) vote(m *member) {
	if m.dead || m.absent {
		return
	}
	size := len(s.members)
	vote := agree.NewVote(m.rank, size, m.yes)
	vote.Lost, vote.Acknowledged = m.lost, m.lost
	m.round = agree.Start(agree.Config{
		Rank: m.rank, Size: size, Barrier: s.barrier,
		Send:     func(to int, message agree.Message) { s.send(m.rank, to, message) },
		ChooseID: func() uint32 { return uint32(m.rank) },
	}, vote, agree.NewSet(size))
	for _, receive := range m.early {
		receive()
	}
}

func (s *simulation) channel(from, to int) *channel {
	if s.channels[[2]int{from, to}] == nil {
		s.channels[[2]int{from, to}] = new(channel)
	}
	return s.channels[[2]int{from, to}]
}

func (s *simulation) send(from, to int, message agree.Message) {
	if !s.channel(from, to).ended {
		s.push(from, to, message.Encode())
	}
	if s.channel(to, from); s.members[to].dead {
		s.end(to, from)
	}
}

func (s *simulation) push(from, to int, packet []byte) {
	c := s.channel(from, to)
	c.queue = append(c.queue, packet)
	s.ready = append(s.ready, func() {
		if len(c.queue) > 0 {
			packet, c.queue = c.queue[0], c.queue[1:]
			s.deliver(from, s.members[to], packet)
		}
	})
}

func (s *simulation) end(from, to int) {
	if c := s.channel(from, to); !c.ended {
		c.ended, c.queue = true, c.queue[:s.random.IntN(len(c.queue)+1)]
		s.push(from, to, nil)
	}
}

func (s *simulation) deliver(from int, m *member, packet []byte) {
	message, _ := agree.Decode(packet)
	switch {
	case m.dead:
	case packet == nil:
		if m.lost.Add(from); m.round != nil {
			m.round.Lose(from)
		}
	case m.absent:
		s.send(m.rank, from, agree.Message{Kind: agree.Absent})
	case m.round != nil:
		m.round.Receive(from, message)
	default:
		m.early = append(m.early, func() {
			if !m.lost.Has(from) {
				m.round.Receive(from, message)
			}
		})
	}
}

func (s *simulation) kill(rank int) {
	s.members[rank].dead = true
	for other := range s.members {
		if s.channels[[2]int{rank, other}] != nil || s.random.IntN(4) == 0 { // Some hear of it in other ways.
			s.end(rank, other)
		}
	}
}

// run takes so many steps, or fewer if nothing is left to happen.
func (s *simulation) run(steps int) {
	for ; steps > 0 && len(s.ready) > 0; steps-- {
		i, last := s.random.IntN(len(s.ready)), len(s.ready)-1
		event := s.ready[i]
		s.ready[i], s.ready = s.ready[last], s.ready[:last]
		s.steps++
		event()
	}
}

// victim favors the members whose death is hardest to bear: the root, and those that have decided.
func (s *simulation) victim() int {
	var living, decided []int
	for _, m := range s.members {
		if m.dead {
			continue
		}
		if living = append(living, m.rank); m.round != nil {
			if _, done := m.round.Decision(); done {
				decided = append(decided, m.rank)
			}
		}
	}
	switch choice := s.random.IntN(3); {
	case choice == 0:
		return living[0]
	case choice == 1 && len(decided) > 0:
		return decided[s.random.IntN(len(decided))]
	}
	return living[s.random.IntN(len(living))]
}

const forever = 1 << 20

// finish runs to the end, and returns what is wrong with the result.
func (s *simulation) finish() error {
	if s.run(forever); len(s.ready) > 0 {
		return fmt.Errorf("no end after %d steps", s.steps)
	}
	var first []byte
	for _, m := range s.members {
		if m.dead || m.absent {
			continue
		}
		v, decided := m.round.Decision()
		encoded := agree.Message{Kind: agree.Decision, Value: v}.Encode()
		switch {
		case !decided:
			return fmt.Errorf("rank %d waits for rank %d", m.rank, m.round.Awaited())
		case first == nil:
			if err := s.check(v); err != nil {
				return err
			}
			first = encoded
		case !slices.Equal(first, encoded):
			return fmt.Errorf("rank %d decided %x, and another %x", m.rank, encoded, first)
		}
	}
	return nil
}

func (s *simulation) check(v agree.Value) error {
	yes := true
	for _, m := range s.members {
		voted := v.Voters.Has(m.rank)
		switch yes = yes && (m.yes || !voted); {
		case !m.dead && (voted == m.absent || v.Lost.Has(m.rank)), voted && m.round == nil:
			return fmt.Errorf("the decision %+v is wrong about rank %d", v, m.rank)
		case !voted && !m.absent && !v.Lost.Has(m.rank):
			return fmt.Errorf("the decision %+v does not say why rank %d is missing", v, m.rank)
		case v.Acknowledged.Has(m.rank) && voted:
			return fmt.Errorf("the decision %+v has the vote of rank %d, which had acknowledged its own loss", v, m.rank)
		}
	}
	if v.OK != yes {
		return fmt.Errorf("the decision %+v does not follow from the votes", v)
	}
	return nil
}

// length returns the steps of an agreement in which nobody dies.
func length(t *testing.T, size int, seed uint64) int {
	s := newSimulation(size, seed)
	require.NoError(t, s.finish())
	return s.steps
}

func TestAnyRankMayDieAtAnyStep(t *testing.T) {
	for _, size := range []int{1, 2, 3, 4, 5, 7, 8, 13, 16, 64} {
		for seed := range uint64(max(1, 32/size)) {
			for step := range length(t, size, seed) + 1 {
				for victim := range size {
					if (testing.Short() || size > 16) && victim > 4 && victim != step%size {
						continue
					}
					s := newSimulation(size, seed)
					s.run(step)
					s.kill(victim)
					require.NoError(t, s.finish(), "%d ranks, seed %d, rank %d dies at step %d", size, seed, victim, step)
				}
			}
		}
	}
}

func TestMoreRanksMayDieDuringRecovery(t *testing.T) {
	for _, size := range []int{3, 4, 6, 8, 11, 16, 33, 64} {
		seeds := uint64(max(2, 4000/size/size))
		if testing.Short() {
			seeds = (seeds + 7) / 8
		}
		for seed := range seeds {
			for step := range length(t, size, seed) + 1 {
				s := newSimulation(size, seed)
				s.run(step)
				for range 1 + s.random.IntN(size-1) {
					s.kill(s.victim())
					s.run(s.random.IntN(1 << s.random.IntN(7)))
				}
				require.NoError(t, s.finish(), "%d ranks, seed %d, first death at step %d", size, seed, step)
			}
		}
	}
}

func TestRanksThatNeverTakePartAreNotWaitedFor(t *testing.T) {
	for seed := range uint64(2000) {
		size := 2 + int(seed%15)
		s := newSimulation(size, seed)
		for range 1 + s.random.IntN(3) {
			s.members[s.random.IntN(size)].absent = true
		}
		s.run(s.random.IntN(4 * size))
		s.kill(s.victim())
		require.NoError(t, s.finish(), "seed %d", seed)
	}
}

func TestABarrierEndsThoughLivingRanksLoseEachOther(t *testing.T) {
	for seed := range uint64(3000) {
		size := 3 + int(seed%14)
		s := newSimulation(size, seed)
		s.barrier = true
		for range 1 + s.random.IntN(4) {
			s.run(s.random.IntN(2 * size))
			if a := 1 + s.random.IntN(size-1); s.random.IntN(4) == 0 {
				s.kill(a)
			} else {
				b := s.random.IntN(a)
				s.end(a, b)
				s.end(b, a)
			}
		}
		s.run(forever)
		for _, m := range s.members {
			if !m.dead {
				_, decided := m.round.Decision()
				require.True(t, decided, "seed %d: rank %d waits for rank %d", seed, m.rank, m.round.Awaited())
			}
		}
	}
}

func TestWithNoDeathEachEdgeOfTheTreeCarriesThreeMessagesAtMost(t *testing.T) {
	for seed := range uint64(20) {
		const size = 64
		require.LessOrEqual(t, length(t, size, seed), size+3*(size-1))
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(agree.Message{Kind: agree.Vote, Value: agree.NewVote(3, 11, true)}.Encode(), uint8(11))
	f.Add(agree.Message{Kind: agree.Absent}.Encode(), uint8(2))
	f.Fuzz(func(t *testing.T, b []byte, ranks uint8) {
		m, ok := agree.Decode(b)
		if !ok {
			return
		}
		require.Equal(t, b, m.Encode())
		if size := int(ranks); size >= 2 && m.Fits(size) {
			r := agree.Start(agree.Config{Size: size, Send: func(int, agree.Message) {}}, agree.NewVote(0, size, true), agree.NewSet(size))
			r.Receive(1, m)
			v, _ := r.Decision()
			require.True(t, agree.Message{Kind: agree.Decision, Value: v}.Fits(size))
		}
	})
}
