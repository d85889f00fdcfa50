// Package rank puts one rank together: it joins the launcher, loads the settings, opens
// the links and starts the engine. [Rank.Open] is the only way to make a rank, for
// programs and tests alike; they differ only in the options that they give it.
package rank

import (
	"context"
	"errors"
	"log/slog"
	"sync"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/join"
	"github.com/weft-hpc/weft/internal/job/launch"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/internal/profile"
	"github.com/weft-hpc/weft/pml"
)

// maxRanks leaves each rank 128 context ids to hand out.
const maxRanks = 1 << 24

// Rank is one rank of a job. Its fields are set once Open has succeeded.
type Rank struct {
	Engine    *pml.Engine
	Settings  settings.Settings
	Transport string             // the name of each link in use, joined by "+"
	Device    string             // what the network link runs on, if there is one
	Host      func(rank int) int // a number that the ranks of one host and network namespace share
	Joiner    *join.Rank

	launch      *Launch
	profile     *profile.Recorder // is nil unless one is being taken.
	children    *launch.Own       // is nil unless this process starts the ranks that it spawns.
	opened      chan struct{}     // This is closed once Engine is set.
	stopMonitor func()
	leaving     sync.Once
}

// Open joins the job, and returns when every rank has. The function peerError makes the
// error for a lost rank. After a failure the rank can still [Rank.Abort] the job.
func (r *Rank) Open(ctx context.Context, o Option, peerError func(rank int, why error) error) error {
	if err := r.join(ctx, o); err != nil {
		return err
	}
	l := r.launch
	log := slog.Default().With("rank", l.Boot.Rank())
	if unknown := settings.UnknownVariables(); len(unknown) > 0 && l.Boot.Rank() == 0 {
		log.Warn("weft has no such settings, and ignores them; `weft info` lists those it has", "names", unknown)
	}
	opened, err := wireup.Open(ctx, wireup.Request{
		Boot: l.Boot, Settings: r.Settings, Link: o.link, AutoLink: l.AutoLink, SharedProcess: l.SharedProcess, Log: log,
	})
	if err != nil {
		return err
	}
	r.opened = make(chan struct{})
	r.Transport, r.Host, r.Joiner = opened.Name, opened.Host, r.newJoiner(o, opened, log)
	r.profile = r.newProfile(opened)
	r.Engine = pml.New(opened.Transport, pml.Config{
		Rank: l.Boot.Rank(), Size: l.Boot.Size(), Settings: r.Settings, Log: log,
		Progress: l.progressConfig(opened.Waiting), PeerError: r.abortingOnSpawnLoss(peerError),
		Activity: l.Goroutines.Activity, Number: r.Joiner.Number, Aborted: r.followAbort,
		Profile: r.profile, Host: r.Host,
	})
	if r.Device = opened.Device; o.into != nil {
		*o.into = r
	}
	close(r.opened)
	if l.Monitor != nil {
		r.stopMonitor = l.Monitor(r.Engine)
	}
	return r.startProfile(ctx, o, log)
}

// join connects to the launcher before it loads the settings. A launcher takes a process
// that fails without having joined for one that is no rank, and leaves the others waiting.
func (r *Rank) join(ctx context.Context, o Option) (err error) {
	if ctx == nil {
		return errs.Invalid("the context is nil")
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if r.launch = o.launch; o.launch == nil {
		if r.launch, err = launchOfProcess(ctx, o); err != nil {
			return err
		}
	}
	if r.Settings, err = settings.Load(o.settings); err != nil {
		if o.launch == nil {
			unused.Store(r.launch)
		}
		return err
	}
	if size := r.launch.Boot.Size(); size > maxRanks {
		return errs.Invalid("the job has %d ranks and the limit is %d", size, maxRanks)
	}
	return nil
}

// Boot returns the rank's connection to its launcher.
func (r *Rank) Boot() boot.Client { return r.launch.Boot }

// OwnsProcess reports whether the rank has its process to itself, as it has not under mpitest.
func (r *Rank) OwnsProcess() bool { return !r.launch.SharedProcess }

// Leave tells the launcher that the rank has ended well. Later calls do nothing.
func (r *Rank) Leave() (err error) {
	r.leaving.Do(func() {
		r.Joiner.Close()
		if r.stopMonitor != nil {
			r.stopMonitor()
		}
		err = r.launch.Boot.Close()
	})
	return err
}

// Abort ends the whole job with an exit status. It does not return.
func (r *Rank) Abort(code int, why error) {
	if errors.Is(why, errs.ErrPeerLost) && !r.keepsGoing() {
		r.awaitBlame()
	}
	r.abortNow(code, why)
}

func (r *Rank) abortNow(code int, why error) {
	r.profile.Finish(why)
	if r.launch != nil && r.launch.Abort != nil {
		r.launch.Abort(code, why)
	}
	if r.keepsGoing() {
		r.abortSurvivors(code, why)
	}
	abortProcess(r.launch, code, why)
}
