package rma

import (
	"context"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func newQueue(ranks int) *lockEditor {
	return &lockEditor{lockQueue: new(lockQueue), entries: make([]entry, ranks)}
}

// takeAnswers returns each rank's answer.
func (q *lockEditor) takeAnswers() (answers []answer) {
	for rank := range q.entries {
		answers = append(answers, answer(q.entries[rank].answer.Swap(0)))
	}
	return answers
}

func TestALockIsGrantedInTheOrderAsked(t *testing.T) {
	q := newQueue(5)
	for rank, m := range []mode{reading, writing, reading, reading, writing} {
		q.request(rank, m)
	}
	require.Equal(t, []answer{0: granted, 4: pending}, q.takeAnswers(), "readers wait behind a writer")
	require.True(t, q.release(0, reading))
	require.Equal(t, []answer{1: granted, 4: pending}, q.takeAnswers())
	require.True(t, q.release(1, writing))
	require.Equal(t, []answer{2: granted, 3: granted, 4: pending}, q.takeAnswers())
	q.request(0, reading)
	q.withdraw(4)
	require.Equal(t, []answer{0: granted, 4: withdrawn}, q.takeAnswers())
}

func TestOnlyALostHolderBreaksALock(t *testing.T) {
	q := newQueue(5)
	for rank := range 4 {
		q.request(rank, writing)
	}
	q.forget(1) // It was waiting.
	q.forget(0) // It had not yet taken its grant.
	require.Equal(t, []answer{2: granted, 4: pending}, q.takeAnswers())
	q.forget(2)
	q.request(4, reading)
	require.Equal(t, []answer{3: broken, 4: broken}, q.takeAnswers())
	require.Equal(t, 2, q.lostHolder.rank())
}

func TestAMutexPassesOnOnlyWhenItsHolderHasDied(t *testing.T) {
	child := exec.CommandContext(t.Context(), "sleep", "600")
	require.NoError(t, child.Start())
	defer func() { _ = child.Wait() }() // It has been killed. Until then it is a zombie.
	var m mutex
	other := holder(child.Process.Pid)<<32 | 7
	require.True(t, m.tryLock(other))

	ended, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := m.wait(ended, newHolder(0))
	require.NoError(t, child.Process.Kill())
	require.ErrorIs(t, err, context.Canceled)
	require.Equal(t, other, m.lock(newHolder(0)))
}
