package coll

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEvenPlacementsKeepNoListOfRanks(t *testing.T) {
	const size = 100_003
	for name, host := range map[string]func(int) int{
		"one host":    func(int) int { return 0 },
		"blocks":      func(rank int) int { return rank / 48 },
		"round robin": func(rank int) int { return rank % 1000 },
	} {
		for _, rank := range []int{0, 50_000, size - 1} {
			l := newPlacement(rank, size, host).hosts
			require.Nil(t, l.local.list, name)
			require.Nil(t, l.leaders.list, name)
			require.Equal(t, rank, l.local.rank(l.local.me), name)
		}
	}
}

func TestScratchThatIsKeptIsBounded(t *testing.T) {
	g := &Group{cfg: Config{Limits: DefaultLimits()}}
	for n := 1; n < 8*g.cfg.Limits.scratch(); n = n*3 + 1 {
		require.Len(t, g.borrow(partial, n), n)
		require.LessOrEqual(t, cap(g.buffers[partial]), g.cfg.Limits.scratch())
	}
}
