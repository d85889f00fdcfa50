package mesh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

// many is more audits than any verdict needs.
const many = 4 * minStrikes

// newAuditedJob returns a job whose audits come only when the test asks.
func newAuditedJob(t *testing.T, size int) *job {
	j := newJob(t, size)
	for _, r := range j.ranks {
		r.auditor.period, r.auditor.strikes = time.Hour, minStrikes
	}
	return j.start()
}

// audit has each of the ranks audit n times, in turn, and its notes arrive.
func (j *job) audit(n int, ranks ...mtl.Peer) {
	for range n {
		for _, self := range ranks {
			r := j.ranks[self]
			answered := map[*Conn]bool{}
			for _, w := range r.ways {
				answered[w] = w.line.asked.Load()
			}
			r.lines.post(event{})
			for r.Poll(); r.auditor.pollsLeft > 0; r.Poll() {
				require.Equal(j, mtl.Busy, r.Mesh.Arm())
			}
			for peer, w := range r.ways {
				far := j.ranks[peer].ways[self].line
				require.Eventually(j, func() bool {
					return !w.Open() || far.ctx.Err() != nil || (!answered[w] || far.answer.Load() != 0) &&
						(!w.account.asking || far.asked.Load() || w.line.answer.Load() != 0)
				}, time.Minute, 100*time.Microsecond)
			}
		}
	}
}

// mislay sends a packet, and takes its frame out of the device.
func (j *job) mislay(w *Conn) [][]byte {
	send(w, "mislaid", false)
	to := j.ranks[w.Peer()]
	frames := to.inbox
	to.inbox = nil
	return frames
}

func TestAFrameThatNeverComesLosesItsSenderAlone(t *testing.T) {
	for _, followers := range []int{0, 3} {
		j := newAuditedJob(t, 3)
		way, back := j.meet(1)
		other, _ := j.meet(2)
		j.mislay(way)
		for range followers {
			send(way, "early", false)
		}
		j.audit(minStrikes, 0, 1, 2)
		require.NoError(t, back.Err())
		j.audit(1, 0, 1, 2)
		require.ErrorIs(t, back.Err(), errUndelivered)
		require.ErrorContains(t, j.awaitLoss(1, 0), "of its frames did not come")
		require.ErrorIs(t, j.awaitLoss(0, 1), errUndelivered)
		require.True(t, way.Dropped() && back.Dropped(), "both are alive, and may still touch memory")
		require.Empty(t, j.ranks[1].packets)
		require.True(t, other.Open())
	}
}

func TestARankThatDoesNotPollIsNotLostAndLosesNobody(t *testing.T) {
	for polling := range mtl.Peer(2) {
		j := newAuditedJob(t, 2)
		way, back := j.meet(1)
		delayed := j.mislay(way)
		j.audit(1, 0, 1)
		j.audit(many, polling)
		j.audit(1, 0, 1)
		j.ranks[1].inbox = delayed
		j.audit(many, 0, 1)
		require.True(t, way.Open() && back.Open())
		require.Equal(t, []string{"mislaid"}, j.ranks[1].packets)
	}
}

func TestAStoppedThirdRankDelaysTheVerdict(t *testing.T) {
	for name, ends := range map[string]func(a, b *Conn) (_, _ *Conn){
		"holding up the sender":   func(a, b *Conn) (_, _ *Conn) { return a, b },
		"holding up the receiver": func(a, b *Conn) (_, _ *Conn) { return b, a },
	} {
		t.Run(name, func(t *testing.T) {
			j := newAuditedJob(t, 3)
			way, back := ends(j.meet(1))
			third, _ := j.meet(2)
			third.Port().(*toyPort).sending = true
			j.mislay(way)
			j.audit(many, 0, 1)
			require.True(t, way.Open() && back.Open())
			j.audit(many, 0, 1, 2)
			require.ErrorIs(t, back.Err(), errUndelivered)
		})
	}
}

// Each question then goes unanswered for an audit, which must not excuse the others.
func TestNotesThatCrossDoNotPutTheVerdictOff(t *testing.T) {
	j := newAuditedJob(t, 3)
	toB, fromB := j.meet(1)
	toC, fromC := j.meet(2)
	j.mislay(fromB)
	j.mislay(fromC)
	for range many {
		j.audit(1, 1, 0, 2, 0)
	}
	require.ErrorIs(t, toB.Err(), errUndelivered)
	require.ErrorIs(t, toC.Err(), errUndelivered)
}

func TestASlowDeviceIsNotALoss(t *testing.T) {
	j := newAuditedJob(t, 2)
	way, back := j.meet(1)
	var delayed [][][]byte
	for range many {
		delayed = append(delayed, j.mislay(way))
	}
	for _, j.ranks[1].inbox = range delayed {
		j.audit(minStrikes, 0, 1)
	}
	require.True(t, way.Open() && back.Open())
	require.Len(t, j.ranks[1].packets, many)
}

func TestAnAuditWaitsForABacklogOfFrames(t *testing.T) {
	j := newAuditedJob(t, 2)
	way, back := j.meet(1)
	send(way, "news", false)
	a := j.ranks[0]
	a.lines.post(event{})
	for range 2 * auditPolls {
		send(back, "backlog", false)
		a.Poll()
	}
	require.Equal(t, auditPolls, a.auditor.pollsLeft)
}

func TestAReadThatStopsIsALossAfterMorePatience(t *testing.T) {
	j := newAuditedJob(t, 2)
	way, _ := j.meet(1)
	port := way.Port().(*toyPort)
	port.reading = true
	for range 2 {
		port.reads++
		j.audit(minStrikes*readPatience, 0, 1)
		require.NoError(t, way.Err())
	}
	j.audit(1, 0, 1)
	require.ErrorContains(t, way.Err(), "a read of its memory did not come")
}

func TestAnIdleWayCostsOnePollForEachAudit(t *testing.T) {
	j := newAuditedJob(t, 2)
	way, _ := j.meet(1)
	send(way, "once", false)
	j.audit(2, 0, 1)
	for _, r := range j.ranks {
		r.lines.post(event{})
		require.Zero(t, r.Poll())
		require.Equal(t, mtl.Sleep, r.Mesh.Arm())
	}
}

func TestStrikesSpanTheTimeoutAndAreASecondApartOrMore(t *testing.T) {
	for _, timeout := range []time.Duration{1, time.Second, 30 * time.Second, 61 * time.Second, 100 * time.Hour} {
		a := newAuditor(timeout)
		require.GreaterOrEqual(t, a.period, time.Second)
		require.GreaterOrEqual(t, time.Duration(a.strikes)*a.period, timeout)
	}
}
