package pml

import (
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestOneCPUGetsTwoPsUnlessGoroutinesOnlyCommunicate(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	t.Setenv("GOMAXPROCS", "")
	crowd := func(p *procs) int {
		for range narrowAfter {
			p.queued()
		}
		return runtime.GOMAXPROCS(0)
	}
	p := new(procs)
	p.init(Spin, 1)
	require.Equal(t, 2, runtime.GOMAXPROCS(0))
	require.Equal(t, 1, crowd(p))
	p.woke(time.Now().Add(time.Hour))
	require.Equal(t, 1, runtime.GOMAXPROCS(0))
	p.woke(time.Now().Add(-2 * starved))
	require.Equal(t, 2, crowd(p))
}

func TestUsersGOMAXPROCSStands(t *testing.T) {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(1))
	t.Setenv("GOMAXPROCS", "")
	new(procs).init(Spin, 4) // so the 1 is the program's own choice
	t.Setenv("GOMAXPROCS", "1")
	new(procs).init(Spin, 1)
	require.Equal(t, 1, runtime.GOMAXPROCS(0))
}
