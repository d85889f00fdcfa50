package mesh

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

// many is more delivery checks than any loss needs.
const many = 4 * minMissedChecks

// newCheckedJob returns a job whose delivery checks come only when the test asks.
func newCheckedJob(t *testing.T, size int) *job {
	j := newJob(t, size)
	for _, r := range j.ranks {
		r.checker.period, r.checker.maxMissed = time.Hour, minMissedChecks
	}
	return j.start()
}

// check has each of the ranks check delivery n times, in turn, and waits for its messages to arrive.
func (j *job) check(n int, ranks ...mtl.Peer) {
	for range n {
		for _, self := range ranks {
			r := j.ranks[self]
			answered := map[*Conn]bool{}
			for _, c := range r.conns {
				answered[c] = c.control.queried.Load()
			}
			r.connector.post(event{})
			for r.Poll(); r.checker.pollsLeft > 0; r.Poll() {
				require.Equal(j, mtl.Busy, r.Mesh.Arm())
			}
			for peer, c := range r.conns {
				remote := j.ranks[peer].conns[self].control
				require.Eventually(j, func() bool {
					return !c.Open() || remote.ctx.Err() != nil || (!answered[c] || remote.reply.Load() != 0) &&
						(!c.delivery.queryOpen || remote.queried.Load() || c.control.reply.Load() != 0)
				}, time.Minute, 100*time.Microsecond)
			}
		}
	}
}

// sendWithheld sends a packet, and takes its frame out of the device.
func (j *job) sendWithheld(c *Conn) [][]byte {
	send(c, "withheld", false)
	to := j.ranks[c.Peer()]
	frames := to.inbox
	to.inbox = nil
	return frames
}

func TestAFrameThatNeverComesLosesItsSenderAlone(t *testing.T) {
	for _, followers := range []int{0, 3} {
		j := newCheckedJob(t, 3)
		conn, back := j.connectPair(1)
		other, _ := j.connectPair(2)
		j.sendWithheld(conn)
		for range followers {
			send(conn, "early", false)
		}
		j.check(minMissedChecks, 0, 1, 2)
		require.NoError(t, back.Err())
		j.check(1, 0, 1, 2)
		require.ErrorIs(t, back.Err(), errUndelivered)
		require.ErrorContains(t, j.awaitLoss(1, 0), "of its frames did not come")
		require.ErrorIs(t, j.awaitLoss(0, 1), errUndelivered)
		require.True(t, conn.Dropped() && back.Dropped(), "both are alive, and may still touch memory")
		require.Empty(t, j.ranks[1].packets)
		require.True(t, other.Open())
	}
}

func TestARankThatDoesNotPollIsNotLostAndLosesNobody(t *testing.T) {
	for polling := range mtl.Peer(2) {
		j := newCheckedJob(t, 2)
		conn, back := j.connectPair(1)
		delayed := j.sendWithheld(conn)
		j.check(1, 0, 1)
		j.check(many, polling)
		j.check(1, 0, 1)
		j.ranks[1].inbox = delayed
		j.check(many, 0, 1)
		require.True(t, conn.Open() && back.Open())
		require.Equal(t, []string{"withheld"}, j.ranks[1].packets)
	}
}

func TestAStoppedThirdRankDelaysTheLoss(t *testing.T) {
	for name, ends := range map[string]func(a, b *Conn) (_, _ *Conn){
		"holding up the sender":   func(a, b *Conn) (_, _ *Conn) { return a, b },
		"holding up the receiver": func(a, b *Conn) (_, _ *Conn) { return b, a },
	} {
		t.Run(name, func(t *testing.T) {
			j := newCheckedJob(t, 3)
			conn, back := ends(j.connectPair(1))
			third, _ := j.connectPair(2)
			third.Port().(*fakePort).sending = true
			j.sendWithheld(conn)
			j.check(many, 0, 1)
			require.True(t, conn.Open() && back.Open())
			j.check(many, 0, 1, 2)
			require.ErrorIs(t, back.Err(), errUndelivered)
		})
	}
}

// Each query then has no reply for one check, which must not count as a stalled peer.
func TestMessagesThatCrossDoNotDelayTheLoss(t *testing.T) {
	j := newCheckedJob(t, 3)
	toB, fromB := j.connectPair(1)
	toC, fromC := j.connectPair(2)
	j.sendWithheld(fromB)
	j.sendWithheld(fromC)
	for range many {
		j.check(1, 1, 0, 2, 0)
	}
	require.ErrorIs(t, toB.Err(), errUndelivered)
	require.ErrorIs(t, toC.Err(), errUndelivered)
}

func TestASlowDeviceIsNotALoss(t *testing.T) {
	j := newCheckedJob(t, 2)
	conn, back := j.connectPair(1)
	var delayed [][][]byte
	for range many {
		delayed = append(delayed, j.sendWithheld(conn))
	}
	for _, j.ranks[1].inbox = range delayed {
		j.check(minMissedChecks, 0, 1)
	}
	require.True(t, conn.Open() && back.Open())
	require.Len(t, j.ranks[1].packets, many)
}

func TestACheckWaitsForABacklogOfFrames(t *testing.T) {
	j := newCheckedJob(t, 2)
	conn, back := j.connectPair(1)
	send(conn, "first", false)
	a := j.ranks[0]
	a.connector.post(event{})
	for range 2 * checkPolls {
		send(back, "backlog", false)
		a.Poll()
	}
	require.Equal(t, checkPolls, a.checker.pollsLeft)
}

func TestAReadThatStopsIsALossAfterSeveralTimeouts(t *testing.T) {
	j := newCheckedJob(t, 2)
	conn, _ := j.connectPair(1)
	port := conn.Port().(*fakePort)
	port.reading = true
	for range 2 {
		port.reads++
		j.check(minMissedChecks*readTimeouts, 0, 1)
		require.NoError(t, conn.Err())
	}
	j.check(1, 0, 1)
	require.ErrorContains(t, conn.Err(), "a read of its memory did not come")
}

func TestAnIdleConnCostsOnePollForEachCheck(t *testing.T) {
	j := newCheckedJob(t, 2)
	conn, _ := j.connectPair(1)
	send(conn, "once", false)
	j.check(2, 0, 1)
	for _, r := range j.ranks {
		r.connector.post(event{})
		require.Zero(t, r.Poll())
		require.Equal(t, mtl.Sleep, r.Mesh.Arm())
	}
}

func TestChecksSpanTheTimeoutAndAreASecondApartOrMore(t *testing.T) {
	for _, timeout := range []time.Duration{1, time.Second, 30 * time.Second, 61 * time.Second, 100 * time.Hour} {
		a := newChecker(timeout)
		require.GreaterOrEqual(t, a.period, time.Second)
		require.GreaterOrEqual(t, time.Duration(a.maxMissed)*a.period, timeout)
	}
}
