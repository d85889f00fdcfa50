package ring

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAQueueKeepsItsOrderAsItWrapsAndGrows(t *testing.T) {
	var q Queue[int]
	rng, oldest, next := rand.New(rand.NewPCG(1, 0)), 1, 1
	for range 2000 {
		if q.Len() == 0 || rng.IntN(9) < 5 {
			slot := q.Push()
			require.Zero(t, *slot)
			*slot, next = next, next+1
		} else {
			require.Equal(t, oldest, *q.At(0))
			q.Pop()
			oldest++
		}
		require.Equal(t, next-oldest, q.Len())
		require.True(t, q.Len() == 0 || *q.At(q.Len() - 1) == next-1)
	}
}
