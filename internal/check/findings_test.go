package check

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
)

func summary(all []Finding) (lines []string) {
	for _, f := range all {
		lines = append(lines, f.Kind+" "+spans(f.Ranks))
	}
	return lines
}

func TestEachFaultIsFoundWithItsCure(t *testing.T) {
	for name, c := range map[string]struct {
		change func(r []Rank, p []Pair)
		want   []string
	}{
		"all is well":         {func([]Rank, []Pair) {}, nil},
		"more switches":       {func(_ []Rank, p []Pair) { p[2].Latency = 5 }, nil},
		"no shared cache":     {func(_ []Rank, p []Pair) { p[0].Bandwidth /= 3 }, nil},
		"a long delay":        {func(_ []Rank, p []Pair) { p[2].Latency = 9 }, []string{"slow-pair 0,2"}},
		"half of the rate":    {func(_ []Rank, p []Pair) { p[3].Bandwidth /= 2 }, []string{"slow-pair 1,3"}},
		"changed data":        {func(_ []Rank, p []Pair) { p[1].WrongSizes = []int{7} }, []string{"wrong-data 2-3"}},
		"refused copies":      {func(_ []Rank, p []Pair) { p[0].DirectCopyError, p[1].DirectCopyError = "no", "no" }, []string{"no-direct-copy 0-3"}},
		"little memory":       {func(r []Rank, _ []Pair) { r[1].Memlock = 8 << 20 }, []string{"low-memlock 1"}},
		"and no need of more": {func(r []Rank, _ []Pair) { r[1].Memlock, r[1].HasRDMA = 8<<20, false }, nil},
		"a quota":             {func(r []Rank, _ []Pair) { r[3].NearQuota = true }, []string{"cpu-quota 3"}},
		"one core":            {func(r []Rank, _ []Pair) { r[3].Cores = r[2].Cores }, []string{"shared-core 2-3"}},
		"two not bound":       {func(r []Rank, _ []Pair) { r[0].Cores, r[1].Cores = []int{0, 1}, []int{0, 1} }, nil},
		"three on two cores":  {func(r []Rank, _ []Pair) { r[2].Machine, r[2].Cores = "0", []int{0, 1} }, []string{"shared-core 0-2"}},
		"cores unknown":       {func(r []Rank, _ []Pair) { r[0].Cores, r[1].Cores = nil, nil }, nil},
	} {
		var ranks []Rank
		for rank := range 4 {
			ranks = append(ranks, Rank{Rank: rank, Machine: fmt.Sprint(rank / 2), Cores: []int{rank % 2}, HasRDMA: true, Memlock: unlimited})
		}
		pairs := []Pair{
			{Ranks: [2]int{0, 1}, Link: "shm", SameHost: true, Latency: 0.2, Bandwidth: 30000},
			{Ranks: [2]int{2, 3}, Link: "shm", SameHost: true, Latency: 0.2, Bandwidth: 30000},
			{Ranks: [2]int{0, 2}, Link: "verbs", Latency: 2, Bandwidth: 12000},
			{Ranks: [2]int{1, 3}, Link: "verbs", Latency: 2, Bandwidth: 12000},
		}
		c.change(ranks, pairs)
		found := findings(ranks, pairs)
		require.Equal(t, c.want, summary(found), name)
		for _, f := range found {
			require.NotEmpty(t, f.Cure, name)
		}
	}
}

func TestEveryRankIsTestedAndNoHostTwiceInARound(t *testing.T) {
	for _, counts := range [][]int{{1}, {2}, {5}, {1, 1}, {3, 1}, {2, 2, 2}, {1, 4, 1, 3, 2}, slices.Repeat([]int{4}, 1001)} {
		var hostOf []int
		for host, n := range counts {
			hostOf = append(hostOf, slices.Repeat([]int{host}, n)...)
		}
		rounds := schedule(hosts(len(hostOf), func(rank int) int { return 7 * hostOf[rank] }))
		require.LessOrEqual(t, len(rounds), 4*slices.Max(counts))
		near, far, seen := map[int]bool{}, map[int]bool{}, map[[2]int]bool{}
		for _, round := range rounds {
			busy := map[int]bool{}
			for _, p := range round {
				a, b := hostOf[p[0]], hostOf[p[1]]
				require.False(t, p[0] == p[1] || seen[p] || busy[a] || busy[b], "%v on %v", p, counts)
				seen[p], busy[a], busy[b] = true, true, true
				tested := map[bool]map[int]bool{true: near, false: far}[a == b]
				tested[p[0]], tested[p[1]] = true, true
			}
		}
		for rank, host := range hostOf {
			require.Equal(t, []bool{counts[host] > 1, len(counts) > 1}, []bool{near[rank], far[rank]})
		}
	}
}

func TestSizesSurroundEachThreshold(t *testing.T) {
	require.Equal(t, "0-257,511-513,699-701,999-1000", spans(sizesAround([]int{700, -1, math.MaxInt}, 1000)))
	require.Equal(t, "0-1", spans(sizesAround(nil, 1)))
}
