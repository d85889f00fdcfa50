package report

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// A shape says for which peer a rank waits directly, when rank 1 is late.
type shape func(rank, size int) (peer int)

var shapes = map[string]shape{
	"flat":    func(int, int) int { return 1 },
	"unnamed": func(int, int) int { return format.OtherPeer },
	"chain":   func(rank, size int) int { return (rank + size - 1) % size },
	"tree": func(rank, _ int) int {
		if rank == 0 {
			return 1
		}
		return (rank - 1) / 2
	},
	"ring": func(rank, size int) int {
		if rank == 0 || rank > size/2 {
			return (rank + 1) % size
		}
		return rank - 1
	},
}

// addNoise makes every rank wait for its two neighbors, for 2 s give or take 5%.
func (j *job) addNoise() *job {
	size, random := len(j.ranks), rand.New(rand.NewPCG(1, 2))
	for rank := range size {
		j.wait(rank, (rank+1)%size, 0.9+random.Float64()/5).wait(rank, (rank+size-1)%size, 1)
	}
	return j
}

func accused(r *Report) (ranks []int) {
	for _, l := range r.stragglers() {
		ranks = append(ranks, l.rank)
	}
	return ranks
}

func TestStragglerIsFoundThroughOtherRanks(t *testing.T) {
	for name, peerOf := range shapes {
		for _, size := range []int{2, 4, 16, 500} {
			t.Run(fmt.Sprint(name, "/", size), func(t *testing.T) {
				j := newJob(size)
				for rank := range size {
					if rank != 1 {
						j.wait(rank, peerOf(rank, size), 6)
					}
				}
				lost := 6 * float64(size-1)
				r := j.report(t)
				assert.Equal(t, []int{1}, accused(r))
				assert.InEpsilon(t, 6, r.late[0].delay, 1e-6)
				assert.InEpsilon(t, lost, r.late[0].cost, 1e-6)

				r = j.addNoise().report(t)
				assert.Equal(t, []int{1}, accused(r))
				assert.Equal(t, 1, r.Data().Late[0].Rank)
				assert.Greater(t, r.late[0].cost, 0.8*lost)
			})
		}
	}
}

func TestBalancedJobAccusesNobody(t *testing.T) {
	for _, size := range []int{2, 4, 16, 500} {
		r := newJob(size).addNoise().report(t)
		assert.Contains(t, r.summary()[2], "No rank stands out as late.")
		assert.InEpsilon(t, 2, r.Data().Late[0].Seconds, 0.5, "each is waited for about as long as it waits")
	}
	assert.Empty(t, accused(newJob(2).report(t)))
	assert.Empty(t, accused(newJob(2).wait(0, 1, 0.4).report(t)), "4% of the time")
}

func TestRanksThatAreSlowInTurnAreToldWhereTheyWaited(t *testing.T) {
	assert.Equal(t, "No rank stands out as late. The ranks waited most in Recv at heat/main.go:20, because they were slow in turn or messages were on their way.",
		newJob(2).wait(0, 1, 5).wait(1, 0, 5).report(t).summary()[2])
	assert.Equal(t, "No rank stands out as late.", newJob(2).wait(0, 1, 0.5).wait(1, 0, 0.5).report(t).summary()[2])
}

// allreduce makes a rank wait in a third site.
func (j *job) allreduce(rank int, comm string, took time.Duration) {
	r := &j.ranks[rank]
	r.Calls = append(r.Calls, format.Call{Name: "Allreduce", File: "main.go", Line: 30, Comm: comm, Count: 1, Time: took, Waiting: took})
}

func TestLineAtWhichAllWaitAlikeIsNotWhereTheyWaitedForTheStraggler(t *testing.T) {
	j := newJob(2).wait(0, 1, 3)
	j.allreduce(0, "world", 4*time.Second)
	j.allreduce(1, "world", 4*time.Second)
	assert.Regexp(t, `^The others waited for rank 1, .* They waited in Recv at heat/main.go:20\.$`, j.report(t).summary()[2])
}

func TestFirstLinesSumALineOverItsCommunicators(t *testing.T) {
	j := newJob(4).wait(0, 1, 3)
	for rank := range 4 {
		j.allreduce(rank, fmt.Sprint("row ", rank), 2*time.Second)
	}
	assert.Equal(t, "Allreduce at main.go:30 took 20% of the job's time, and Recv at heat/main.go:20 took 7.5%.", j.report(t).summary()[1])
}

func TestEquallyLateRanksShareTheCost(t *testing.T) {
	r := newJob(6).wait(1, 0, 5).wait(2, 1, 5).wait(4, 3, 5).wait(5, 4, 5).report(t)
	assert.Equal(t, []LateData{{0, 10}, {3, 10}, {1, 0}}, r.Data().Late[:3])
	assert.Contains(t, r.summary()[2], "The others waited for ranks 0, 3, which were late by up to 5.00 s.")
}

func TestBusyRankThatNobodyWaitsForIsNotLate(t *testing.T) {
	assert.Equal(t, []int{1}, accused(newJob(4).wait(2, 1, 5).wait(3, 2, 5).report(t)))
}

func TestRankIsNotLateForHavingOlderTables(t *testing.T) {
	for _, elapsed := range []float64{0, 1, 5.5} {
		j := newJob(2).wait(0, 1, 5).wait(1, 0, elapsed/2)
		j.ranks[1].State, j.ranks[1].Elapsed = format.Running, time.Duration(elapsed*1e9)
		assert.Empty(t, accused(j.report(t)), elapsed)
	}
}

func TestRankIsNotLateForEndingSooner(t *testing.T) {
	j := newJob(2).wait(0, 1, 5).wait(1, 0, 2)
	j.ranks[1].Elapsed = 7 * time.Second
	assert.Empty(t, accused(j.report(t)))
}

func TestCloseIsNamedOnlyIfNoOtherCallWaited(t *testing.T) {
	j := newJob(4)
	for _, rank := range []int{0, 1} {
		j.ranks[rank].Calls[0] = format.Call{Name: "Close", File: "main.go", Line: 5, Time: 6 * time.Second, Waiting: 6 * time.Second}
	}
	assert.Contains(t, j.report(t).summary()[2], "They waited in Close at main.go:5.")
	assert.Equal(t, "The others waited for rank 2, which was late by 6.00 s. They waited in Recv at heat/main.go:20.", j.wait(3, 2, 6).report(t).summary()[2])
}

func TestRankWithNoTablesIsNamedWithDoubt(t *testing.T) {
	files := pipeline().files(t)
	delete(files, format.TablesFile(0))
	r := read(t, files)
	require.Equal(t, 0, r.Data().Late[0].Rank)
	assert.Contains(t, r.summary()[2], "Too little is known of rank 0, for which the others waited most")
}
