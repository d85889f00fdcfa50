package procs

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOneCPUGetsTwoPsUnlessGoroutinesOnlyCommunicate(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	t.Setenv("GOMAXPROCS", "")
	queueWaiters := func(p *Policy) int {
		for range narrowAfter {
			p.NoteQueuedWaiter()
		}
		return runtime.GOMAXPROCS(0)
	}
	p := NewPolicy(1)
	require.Equal(t, 2, runtime.GOMAXPROCS(0))
	require.Equal(t, 1, queueWaiters(p))
	p.NoteTimer(time.Now().Add(time.Hour))
	require.Equal(t, 1, runtime.GOMAXPROCS(0))
	p.NoteTimer(time.Now().Add(-2 * starvedTimer))
	require.Equal(t, 2, queueWaiters(p))
}

func TestUsersGOMAXPROCSStands(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	t.Setenv("GOMAXPROCS", "")
	NewPolicy(4) // With four CPUs, the 1 is the program's own choice.
	t.Setenv("GOMAXPROCS", "1")
	NewPolicy(1)
	require.Equal(t, 1, runtime.GOMAXPROCS(0))
}
