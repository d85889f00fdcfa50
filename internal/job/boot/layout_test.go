package boot

import (
	"errors"
	"slices"
	"strconv"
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

func TestMappingsOfEveryLauncherAreRead(t *testing.T) {
	for mapping, hosts := range map[string][]int{
		"(vector,(0,1,1))":                    {0, 0, 0},
		"(vector,(0,1,2),(1,1,1))":            {0, 0, 1, 0, 0},
		"(vector,(0,2,2))":                    {0, 0, 1},
		"(vector, (0,3,1),(1,2,2))":           {0, 1, 2, 1, 1, 2, 2, 0},
		"(vector,0)":                          {0},
		"(vector,[(0,2,1)]x2)":                {0, 1, 0, 1},
		"(vector,(0,1,2),1)":                  {0, 0, 1},
		"(vector,2,[0,(1,1,2)]x2,[3,0]x2,12)": {2, 0, 1, 1, 0, 1, 1, 3, 0, 3, 0, 12},
		"(vector,1,[0,2]x999999999)":          {1, 0, 2, 0},
	} {
		l, ok := parseMapping(mapping, len(hosts))
		require.True(t, ok, mapping)
		requireLayout(t, l, hosts)
	}
}

func TestMalformedMappingIsNotGuessedAt(t *testing.T) {
	for _, mapping := range []string{
		"", "x", "(vector)", "(vector,())", "(vector,(0,1))", "(vector,(0,0,1))", "(vector,(0,1,-1))", "(vector,(0,1,1)",
		"(vector,[0]x0)", "(vector,[0])", "(vector,[[0]x2]x2)", "(vector,0,)", "(vector,12345678901234567890)",
	} {
		_, ok := parseMapping(mapping, 4)
		require.False(t, ok, mapping)
	}
}

func layoutOf(size int, hostOf func(rank int) int) layout {
	return layoutByHostName(size, func(rank int) (string, error) { return strconv.Itoa(hostOf(rank)), nil })
}

func TestHostNamesGiveAnyPlacement(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		names := rapid.SliceOfN(rapid.IntRange(0, 4), 1, 40).Draw(t, "names")
		var seen, hosts []int // hosts are numbered in order of first appearance
		for _, name := range names {
			if !slices.Contains(seen, name) {
				seen = append(seen, name)
			}
			hosts = append(hosts, slices.Index(seen, name))
		}
		requireLayout(t, layoutOf(len(names), func(rank int) int { return names[rank] }), hosts)
	})
}

func TestAMissingHostNamePutsEachRankOnItsOwnHost(t *testing.T) {
	for _, failure := range []error{nil, errors.New("not found")} {
		l := layoutByHostName(3, func(rank int) (string, error) {
			if rank == 2 {
				return "", failure
			}
			return "node", nil
		})
		requireLayout(t, l, []int{0, 1, 2})
	}
}

func TestRegularLayoutDoesNotGrowWithTheHosts(t *testing.T) {
	const hosts, each = 2000, 50
	require.Len(t, layoutOf(hosts*each, func(rank int) int { return rank / each }), 1)
	require.Len(t, layoutOf(hosts*each, func(rank int) int { return rank % hosts }), each)
	cyclic, _ := parseMapping("(vector,[(0,2000,1)]x50)", hosts*each)
	require.Len(t, cyclic, 1)
}

func FuzzMappingPlacesEveryRankOnce(f *testing.F) {
	f.Add("(vector,(0,1,2),(1,1,1))")
	f.Add("(vector,3,[(0,2,1),7]x4)")
	f.Add("(vector,(999999999,999999999,999999999),(0,1,1))")
	f.Fuzz(func(t *testing.T, mapping string) {
		hosts := make([]int, 50)
		l, ok := parseMapping(mapping, len(hosts))
		if !ok {
			return
		}
		for rank := range hosts {
			hosts[rank] = l.host(rank)
		}
		requireLayout(t, l, hosts)
	})
}
