package boot

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// requireLayout checks l against a plain list of each rank's host.
func requireLayout(t require.TestingT, l layout, hosts []int) {
	ranksOn := map[int][]int{}
	for rank, host := range hosts {
		require.Equal(t, host, l.host(rank), "rank %d", rank)
		ranksOn[host] = append(ranksOn[host], rank)
	}
	for host, ranks := range ranksOn {
		require.Equal(t, ranks, l.ranksOn(host, len(hosts)), "host %d", host)
	}
}

func TestMappingRepeatsUntilTheRanksRunOut(t *testing.T) {
	for mapping, hosts := range map[string][]int{
		"(vector,(0,1,1))":          {0, 0, 0},
		"(vector,(0,1,2),(1,1,1))":  {0, 0, 1, 0, 0},
		"(vector,(0,2,2))":          {0, 0, 1},
		"(vector, (0,3,1),(1,2,2))": {0, 1, 2, 1, 1, 2, 2, 0},
	} {
		l, err := parseLayout(mapping)
		require.NoError(t, err)
		requireLayout(t, l, hosts)
	}
}

func TestMalformedMappingIsAnError(t *testing.T) {
	for _, mapping := range []string{"x", "(vector,())", "(vector,(0,1))", "(vector,(0,0,1))", "(vector,(0,1,-1))", "(vector,(0,1,1)"} {
		_, err := parseLayout(mapping)
		require.ErrorContains(t, err, mapping)
	}
}

func TestSurveyFindsAnyPlacement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hosts := rapid.SliceOfN(rapid.IntRange(0, 4), 1, 40).Draw(t, "hosts")
		l, err := surveyLayout(len(hosts), func(rank int) (int, error) { return hosts[rank], nil })
		require.NoError(t, err)
		requireLayout(t, l, hosts)
	})
}

func TestRegularLayoutDoesNotGrowWithTheHosts(t *testing.T) {
	const hosts, each = 2000, 50
	byBlock, _ := surveyLayout(hosts*each, func(rank int) (int, error) { return rank / each, nil })
	require.Len(t, byBlock, 1)
	cyclic, _ := surveyLayout(hosts*each, func(rank int) (int, error) { return rank % hosts, nil })
	require.Len(t, cyclic, each)
}

func FuzzMappingPlacesEveryRankOnce(f *testing.F) {
	f.Add("(vector,(0,1,2),(1,1,1))")
	f.Add("(vector,(16777215,16777215,16777215),(0,1,1))")
	f.Fuzz(func(t *testing.T, mapping string) {
		l, err := parseLayout(mapping)
		if err != nil {
			return
		}
		hosts := make([]int, 50)
		for rank := range hosts {
			hosts[rank] = l.host(rank)
		}
		requireLayout(t, l, hosts)
	})
}
