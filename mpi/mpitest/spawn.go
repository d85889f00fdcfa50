package mpitest

import (
	"context"
	"slices"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// spawner is a job as the [spawn.Launcher] of its ranks. It runs the body, whatever the commands are.
type spawner job

func (*spawner) Local() bool { return true }

func (s *spawner) Spawn(_ context.Context, r spawn.Request) (spawn.Children, error) {
	j, launcher := (*job)(s), local.NewJob(r.Size())
	first, members := j.addMembers(r.Size())
	joining, abandon := context.WithCancel(j.ctx)
	w := &spawnedWorld{failed: make(chan error, len(members)), abandon: abandon}
	for rank, m := range members {
		launch := launcher.Launch(rank)
		launch.Parent, launch.FirstNumber = r.Parent, first
		m.joining, m.failToJoin = joining, w.failed
		j.start(m, launch)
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
