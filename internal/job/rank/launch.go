package rank

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"sync/atomic"

	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/hang"
	"github.com/weft-hpc/weft/internal/job/monitor"
	"github.com/weft-hpc/weft/internal/job/procs"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/spawn"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/internal/progress"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/pml"
)

// Launch is what a rank gets from the launcher that started it. The launcher may be
// another process, such as "weft run", or a part of this one, such as package mpitest.
type Launch struct {
	// Boot is the rank's connection to the launcher.
	Boot boot.Client
	// SharedProcess says that all ranks of the job are goroutines of this process.
	SharedProcess bool
	// Goroutines are those of the rank's program, where ranks share a process.
	Goroutines hang.Scope
	// AutoLink, if it is not nil, is the link that the transport "auto" stands for.
	AutoLink func(mtl.Config) (mtl.Link, error)
	// ManualProgress moves messages only inside the program's own calls, until Close.
	// A job that one goroutine drives then takes the same steps in every run.
	ManualProgress bool
	// Monitor, if it is not nil, lets the launcher observe the rank until stop is called.
	Monitor func(*pml.Engine) (stop func())
	// Spawner, if it is not nil, starts ranks for this one in place of its launcher.
	Spawner spawn.Launcher
	// Parent and FirstNumber are set in a spawned job. See [join.Config].
	Parent      string
	FirstNumber int
	// Abort, if it is not nil, ends the job in place of ending this process. It must not return.
	Abort func(code int, why error)
}

// progressConfig says how the rank waits. Only a rank that has its process to itself may set GOMAXPROCS.
func (l *Launch) progressConfig(mode progress.Mode) progress.Config {
	cfg := progress.Config{Mode: mode, Manual: l.ManualProgress}
	if !l.SharedProcess {
		cfg.Share, cfg.Procs = procs.ShareAmong(len(l.Boot.Neighbors())), procs.NewPolicy(runtime.NumCPU())
	}
	return cfg
}

// unused is the launch of this process, if a call of Open joined the launcher and then
// refused its settings. A process can join only once, so the next call takes this one.
var unused atomic.Pointer[Launch]

// launchOfProcess joins the launcher that started this process, or else the rendezvous that
// the settings name. With neither, the process is a job of one rank.
func launchOfProcess(ctx context.Context, o Option) (*Launch, error) {
	if l := unused.Swap(nil); l != nil {
		return l, nil
	}
	switch s, err := settings.Load(o.settings); {
	case err != nil && !boot.Offered():
		return nil, err // A rendezvous keeps this rank's place open for another try.
	case err == nil && boot.UsesRendezvous(s):
		if err := wireup.CheckSettings(s); err != nil && o.link == nil {
			return nil, err
		}
		return launchByRendezvous(ctx, s)
	}
	l := &Launch{Monitor: func(e *pml.Engine) func() { return monitor.Serve(reporter(e, wholeProcess)) }}
	if !boot.Offered() {
		l.SharedProcess, l.AutoLink = true, mem.NewNetwork().Open
	}
	var err error
	if l.Boot, err = boot.Connect(ctx); err != nil {
		return nil, err
	}
	return l, nil
}

func launchByRendezvous(ctx context.Context, s settings.Settings) (*Launch, error) {
	c, err := boot.ConnectByRendezvous(ctx, s, pml.WireVersion)
	if err != nil {
		return nil, err
	}
	return &Launch{Boot: c, Monitor: func(e *pml.Engine) func() { return c.Serve(reporter(e, wholeProcess)) }}, nil
}

// wholeProcess is the scope of a rank that has its process to itself.
const wholeProcess hang.Scope = ""

// reporter returns what makes a rank's hang report, with the calls that its goroutines are in.
func reporter(e *pml.Engine, goroutines hang.Scope) func() hang.Report {
	return func() hang.Report {
		report := e.Report()
		report.Calls = hang.TakeProfile().Calls(goroutines)
		return report
	}
}

// Report returns the rank's hang report.
func (r *Rank) Report() hang.Report { return reporter(r.Engine, r.launch.Goroutines)() }

// abortProcess says why, asks the launcher to end the job, and ends this process. The
// launch is nil if the process has not joined a launcher.
func abortProcess(l *Launch, code int, why error) {
	if l == nil {
		fmt.Fprintf(os.Stderr, "weft: %v\n", why)
	} else {
		fmt.Fprintf(os.Stderr, "weft: rank %d: %v\n", l.Boot.Rank(), why)
		l.Boot.Abort(code, why.Error())
	}
	os.Exit(boot.FailureStatus(code))
}
