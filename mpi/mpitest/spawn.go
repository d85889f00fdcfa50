package mpitest

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/spawn"
	"github.com/weft-hpc/weft/mpi"
)

// Spawned returns the command that started a rank, given the context of its body. It reports false
// for the ranks that [Run] started.
//
// Within Run, [mpi.Comm.Spawn] starts no process. It calls the same body on new ranks, as if each
// command named the test's own program, and Run waits for those too.
func Spawned(ctx context.Context) (cmd mpi.Command, ok bool) {
	cmd, ok = ctx.Value(commandKey{}).(mpi.Command)
	return cmd, ok
}

type commandKey struct{}

// spawner is a job as the [spawn.Launcher] of its ranks.
type spawner job

func (*spawner) Local() bool { return true }

func (s *spawner) Spawn(_ context.Context, r spawn.Request) (spawn.Children, error) {
	j, launcher := (*job)(s), local.NewJob(r.Size())
	first, members := j.addMembers(r.Size())
	joining, abandon := context.WithCancel(j.ctx)
	w := &spawnedWorld{failed: make(chan error, len(members)), abandon: abandon}
	next := 0
	for _, cmd := range r.Commands {
		for range cmd.Ranks {
			launch, m := launcher.Launch(next), members[next]
			launch.Parent, launch.FirstNumber = r.Parent, first
			m.joining, m.failToJoin = joining, w.failed
			j.start(context.WithValue(j.ctx, commandKey{}, mpi.Command(cmd)), m, launch)
			next++
		}
	}
	return w, nil
}

// spawnedWorld is the [spawn.Children] of one request.
type spawnedWorld struct {
	failed  chan error // gets the error of each Init that fails
	abandon context.CancelFunc
}

func (w *spawnedWorld) Watch(ctx context.Context) error {
	select {
	case err := <-w.failed:
		return err
	case <-ctx.Done():
		return nil
	}
}

func (w *spawnedWorld) Settle(joined bool) error {
	if !joined {
		w.abandon()
	}
	return nil
}

// addMembers numbers some new ranks after all others.
func (j *job) addMembers(count int) (first int, added []*member) {
	j.mu.Lock()
	defer j.mu.Unlock()
	first = len(j.ranks)
	for id := first; id < first+count; id++ {
		j.ranks = append(j.ranks, &member{id: id, joining: j.ctx})
	}
	return first, slices.Clip(j.ranks[first:])
}

// members returns all ranks so far.
func (j *job) members() []*member {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.Clip(j.ranks)
}
