package rank

import (
	"context"
	"log/slog"
	"net/netip"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/join"
	"github.com/weft-hpc/weft/internal/job/launch"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/internal/progress"
)

// newJoiner returns the rank's means to join other jobs.
func (r *Rank) newJoiner(o Option, opened wireup.Opened, log *slog.Logger) *join.Rank {
	l := r.launch
	if l.Spawner == nil {
		r.chooseSpawner()
	}
	cfg := join.Config{
		Rank: l.Boot.Rank(), Size: l.Boot.Size(), JobID: opened.JobID, Settings: r.Settings, Log: log,
		Link: opened.Link, InMemory: l.AutoLink != nil, Launcher: l.Spawner, Parent: l.Parent, FirstNumber: l.FirstNumber,
	}
	if client, ok := l.Boot.(interface{ LocalAddr() netip.Addr }); ok {
		cfg.LocalAddr = client.LocalAddr()
	}
	if l.SharedProcess && o.launch == nil { // A job of one rank has had nobody to spin for.
		cfg.OnOtherProcess = func() { r.Engine.SetWaiting(progress.OwnProcess) }
	}
	switch {
	case o.link != nil:
		cfg.Refusal = errs.Invalid("a link from WithLink reaches only the ranks of its own job")
	case opened.Link == nil:
		cfg.Refusal = errs.Invalid("transport %s reaches only the ranks of its own job: use fabric in place of fabric-tagged", opened.Name)
	}
	return join.New(cfg)
}

// chooseSpawner has the launcher start ranks for this process's rank. Without one, the process does so itself.
func (r *Rank) chooseSpawner() {
	l := r.launch
	if launcher, ok := l.Boot.(boot.Spawner); ok {
		l.Spawner = launcher
		l.Parent, l.FirstNumber = launcher.Origin()
		return
	}
	r.children = &launch.Own{Options: launch.Options{KeepGoing: r.Settings.KeepGoing}, OnFailure: r.abortNow}
	l.Spawner = r.children
}

// awaitBlame lets children that are failing end this process first. A rank that aborts may only
// have lost one of them, whose status is then the one to exit with.
func (r *Rank) awaitBlame() {
	if r.children != nil {
		r.children.AwaitFailure()
	}
}

// AwaitChildren waits for the ranks that this process has started, which cannot outlive it.
func (r *Rank) AwaitChildren(ctx context.Context) error {
	if r.children == nil {
		return nil
	}
	return r.children.Wait(ctx)
}
