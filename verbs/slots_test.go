//go:build cgo

package verbs

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// strictQueue frees a slot only when a completion at or after it is polled, as
// mlx5 does. Soft-RoCE frees them by itself, so no device test would see a miscount.
type strictQueue struct {
	slots
	inDevice  int
	signalled []uint64
	freed     uint64
}

func (q *strictQueue) send(held slot) bool {
	if !q.claim() {
		return false
	}
	q.inDevice++
	if number, signal := q.post(held); signal {
		q.signalled = append(q.signalled, number)
	}
	return true
}

// poll takes every completion, and returns how many buffers came back.
func (q *strictQueue) poll() (buffers int) {
	for _, number := range q.signalled {
		q.inDevice -= int(number + 1 - q.freed)
		q.freed = number + 1
		for held, ok := q.retire(number); ok; held, ok = q.retire(number) {
			buffers += len(held.frame.data)
		}
	}
	q.signalled = nil
	return buffers
}

func strictQueues(n int, all *int) []strictQueue {
	queues := make([]strictQueue, n)
	for i := range queues {
		queues[i].all = all
	}
	return queues
}

func TestSendQueuesNeverOverflowAndAlwaysDrain(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var all, buffers int
		queues := strictQueues(40, &all)
		for range rapid.IntRange(1, 200).Draw(t, "bursts") {
			q := &queues[rapid.IntRange(0, len(queues)-1).Draw(t, "peer")]
			held := slot{frame: frame{data: rapid.SampledFrom([][]byte{nil, {0}}).Draw(t, "buffer")}}
			for n := rapid.SampledFrom([]int{1, signalEvery - 1, 2 * sendDepth}).Draw(t, "sends"); n > 0 && q.send(held); n-- {
				buffers += len(held.frame.data)
			}
			require.LessOrEqual(t, q.inDevice, sendDepth)
			require.LessOrEqual(t, all, sendBudget)
			if rapid.IntRange(0, 9).Draw(t, "poll") == 9 {
				buffers -= q.poll()
			}
		}
		inDevice := 0
		for i := range queues {
			buffers -= queues[i].poll()
			inDevice += queues[i].inDevice
		}
		require.Zero(t, buffers)
		require.Equal(t, inDevice, all)
		for i := range queues {
			require.True(t, queues[i].send(slot{}))
		}
	})
}

func TestIdlePeersCannotUseUpTheBudget(t *testing.T) {
	var all int
	queues := strictQueues(500, &all)
	for i := range queues {
		for range signalEvery - 1 {
			require.True(t, queues[i].send(slot{}))
		}
		queues[i].poll()
	}
}

func TestMostInlineSendsAreUnsignalled(t *testing.T) {
	q := strictQueues(1, new(int))[0]
	for q.send(slot{}) {
		continue
	}
	require.Equal(t, []uint64{31, 63, 95, 127}, q.signalled)
}
