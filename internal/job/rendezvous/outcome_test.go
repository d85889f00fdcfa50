package rendezvous

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
)

func requireSuccess(t *testing.T, members []*Member) {
	t.Helper()
	for _, m := range members {
		m.Leave()
	}
	requireOutcome(t, members, monitor.Failure{})
}

func requireOutcome(t *testing.T, members []*Member, want monitor.Failure) {
	t.Helper()
	for _, m := range members {
		require.Equal(t, want, m.Outcome(), "member %d", m.Index)
	}
}

func failure(rank, lost int) monitor.Failure {
	return monitor.Failure{Status: 10 + rank, Text: fmt.Sprint("rank ", rank, " failed"), Rank: rank, Lost: lost}
}

func nodes(t *testing.T, members int) []*Member {
	j := newJob(t, members)
	j.Nodes, j.RanksEach = true, 2
	return j.joinAll()
}

func TestBlameFollowsLostPeersAcrossMembers(t *testing.T) {
	members := nodes(t, 3)
	members[2].Fail(failure(4, monitor.NoRank))
	for _, m := range members {
		require.Equal(t, 4, m.Cause().Rank)
	}
	members[2].Leave(failure(4, 3), failure(5, monitor.NoRank))
	members[1].Leave(failure(2, 4), failure(3, 5))
	requireOutcome(t, members, failure(5, monitor.NoRank)) // Member 0 is not waited for.
}

func TestALostRankThatIsNotHeardFromIsNamed(t *testing.T) {
	t.Parallel()
	members := nodes(t, 2)
	members[0].Leave(failure(1, 2))
	require.EqualError(t, members[1].Outcome(), "rank 1 failed after losing rank 2")
}

func TestAMemberThatHangsUpFailsTheJob(t *testing.T) {
	for dead := range 2 {
		members := newJob(t, 3).joinAll()
		members[dead].conn.close()
		require.EqualError(t, members[2].Outcome(), fmt.Sprint("rank ", dead, " ended without calling Close"))
		require.Equal(t, 1, members[2].Cause().Status)
	}
}

func TestTheDeathOfRankZeroStrandsNobody(t *testing.T) {
	members := newJob(t, 3).joinAll()
	fenced := make(chan error)
	go func() {
		_, err := members[1].Fence(t.Context(), nil)
		fenced <- err
	}()
	c := members[0].coordinator
	c.locked(func() {
		for p := range c.peers {
			p.close()
		}
	})
	require.EqualError(t, <-fenced, "rank 0 ended without calling Close")
	require.EqualError(t, members[2].Outcome(), "rank 0 ended without calling Close")
	require.Equal(t, "cannot be asked, as rank 0 does not answer", members[2].Survey()[1].Absent)
}

func TestAFenceDoesNotWaitForAMemberThatHasLeft(t *testing.T) {
	members := nodes(t, 2)
	members[1].Leave()
	_, err := members[0].Fence(t.Context(), nil)
	require.ErrorContains(t, err, "rank 2 exited without calling Init")
}

func TestAFailureDoesNotWaitForAStalledCoordinator(t *testing.T) {
	t.Parallel()
	members := newJob(t, 2).joinAll()
	members[0].coordinator.locked(func() {
		members[1].Fail(failure(1, 0))
		require.Equal(t, failure(1, 0), members[1].Outcome())
	})
}

func TestASurveyHasAReportForEveryRank(t *testing.T) {
	t.Parallel()
	members := nodes(t, 4)
	waiting := []hang.Report{{Rank: 2, Receives: []hang.Entry{{Peer: 7, Blocked: true}}}, {Rank: 3, Closing: true}}
	members[1].SetReporter(func() []hang.Report { return waiting })
	stalled := make(chan struct{})
	defer close(stalled)
	members[2].SetReporter(func() []hang.Report { <-stalled; return nil })
	members[3].Leave()

	reports := members[3].Survey()
	require.Equal(t, hang.Absent(0, 2, hang.InInit), reports[:2])
	require.Equal(t, waiting, reports[2:4])
	require.Equal(t, append(hang.Absent(4, 2, "does not answer"), hang.Absent(6, 2, "has left the job")...), reports[4:])
}
