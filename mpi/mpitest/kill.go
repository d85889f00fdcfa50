package mpitest

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/weft-hpc/weft/mpi"
)

// Kill ends the rank that c belongs to, as SIGKILL would end its process: the other ranks lose
// it. Any goroutine may call it, at any time. A goroutine cannot be killed, so the rank's context
// ends, its calls fail, and whatever its body then returns is ignored. A rank that has ended is left alone.
//
// Unless [Run] has the option mpi.WithSetting("KEEP_GOING", "1"), the death ends the job and fails
// the test. So does the death of all ranks.
func Kill(c *mpi.Comm) {
	if kill, running := killers.Load(c.Job()); running {
		kill.(func())()
	}
}

// killers has a function for each *mpi.Job whose body is running.
var killers sync.Map

// allowKill returns the context of a rank's body, and the function to call when the rank has ended.
func (j *job) allowKill(ctx context.Context, m *member, joined *mpi.Job) (context.Context, func()) {
	ctx, cancel := context.WithCancel(ctx)
	killers.Store(joined, sync.OnceFunc(func() {
		engine := m.engine.Load()
		if m.killed.Store(true); !engine.KeepsGoing() {
			j.fail(fmt.Errorf(`rank %d was killed; give Run the option mpi.WithSetting("KEEP_GOING", "1") for a job that outlives it`, m.id))
		}
		j.failRank(m.id, engine.Shutdown())
		cancel()
	}))
	return ctx, func() {
		killers.Delete(joined)
		if !m.isDead() {
			j.survived.Store(true)
		}
		cancel()
	}
}

// isDead reports whether the rank was killed, or has been declared lost by the others.
func (m *member) isDead() bool {
	engine := m.engine.Load()
	return m.killed.Load() || engine != nil && engine.Expelled()
}

var errNoSurvivor = errors.New("every rank was killed")
