package main

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/inherit"
	"github.com/weft-hpc/weft/internal/job/launch"
	"github.com/weft-hpc/weft/internal/job/rendezvous"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/pml"
)

const runHelp = `Run starts N ranks of a program on this host. To use several hosts, run it
once on each with --nodes, --node-rank and --rendezvous, and with the same secret
in WEFT_TOKEN. Or start the program with srun, mpiexec or mpirun.

PROGRAM is an executable, or a Go package or .go files, which are built once.
Flags after it are its own. Rank 0 gets standard input, output is forwarded by
whole lines, and signals are passed on. Ctrl-\ prints what each rank waits for.

When a rank fails, the others are ended and its status becomes weft's: 128 plus
the signal's number if one killed it. A timeout gives 124, a missing program 127.
With --keep-going the job outlives a rank that dies, and its status is the survivors'.`

const runExamples = `  weft run -n 4 ./solver input.dat
  weft run -n 4 ./examples/heat
  weft run -n 8 --timeout 30s --tag-output main.go
  weft run -n 4 --debug 2 dlv exec ./solver -- input.dat
  weft run -n 2 --transport tcp weft bench latency
  weft run --nodes 2 --node-rank 0 --rendezvous node0:7400 -n 4 ./solver`

// joinWarningTime is longer than most programs take to reach Init.
const joinWarningTime = 30 * time.Second

func runCommand() *cobra.Command {
	o := launch.Options{JoinWarning: joinWarningTime}
	var grace time.Duration
	var profile string
	var node rendezvous.NodeFlags
	cmd := &cobra.Command{
		Use:                   "run -n N [flags] PROGRAM [ARGS...]",
		Short:                 "Start the ranks of a job on this host",
		Long:                  runHelp,
		Example:               runExamples,
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 && profile != "" {
				return usageError(cmd, fmt.Errorf("no program to run, as --profile took %q for its folder: write --profile DIR PROGRAM", profile))
			}
			if o.Argv = args; len(args) == 0 {
				return usageError(cmd, errors.New("no program to run"))
			}
			if !cmd.Flags().Changed("np") {
				return usageError(cmd, errors.New("how many ranks? Put -n N before the program"))
			}
			if cmd.Flags().Changed("grace") {
				o.Grace = &grace
			}
			if !cmd.Flags().Changed("keep-going") {
				o.KeepGoing = settings.KeepGoingFromEnv()
			} else if !o.KeepGoing {
				o.Env = append(o.Env, settings.EnvKeepGoing+"=0")
			}
			if cmd.Flags().Changed("profile") {
				entry, err := profileSetting(profile)
				if err != nil {
					return usageError(cmd, err)
				}
				o.Env = append(o.Env, entry)
			}
			if o.Rendezvous, err = nodeConfig(cmd, node, o); err != nil {
				return usageError(cmd, err)
			}
			return runJob(cmd, o)
		},
	}
	flags := cmd.Flags()
	flags.SetInterspersed(false)
	flags.VarP((*rankCount)(&o.Ranks), "np", "n", fmt.Sprintf("number of ranks on this host, from 1 to %d; -np works too", launch.MaxRanks))
	addTransportFlag(cmd, &o.Transport)
	flags.StringVar(&o.Bind, "bind", "auto", "auto shares out the cores if each rank can have one, core gives each rank one, none binds nothing")
	flags.Var((*duration)(&o.Timeout), "timeout", "after this long, as 90 or 5m, print what each rank waits for and end the job")
	flags.Var((*duration)(&grace), "grace", "how long ranks have between a signal that ends the job and SIGKILL (default 2s after a failure or timeout, and no limit after a signal to weft)")
	flags.BoolVar(&o.KeepGoing, "keep-going", false, "let the other ranks go on when one dies (default $WEFT_KEEP_GOING)")
	flags.StringVar(&profile, "profile", "", "each rank writes where its time went to the folder `DIR`, for weft report (default $WEFT_PROFILE)")
	flags.Func("debug", "give this `RANK` the terminal, and do not time out on it; only it runs a dlv or gdb that comes before the program", setRank(&o.Debug))
	flags.BoolVar(&o.TagOutput, "tag-output", false, "start each line of output with its rank")
	flags.StringVar(&node.Nodes, "nodes", "", "make this host one of `N`, each of which runs this command")
	flags.StringVar(&node.NodeRank, "node-rank", "", "this host is number `I`, from 0 (default $JOB_COMPLETION_INDEX, or else the order of arrival)")
	flags.StringVar(&node.Rendezvous, "rendezvous", "", "the nodes meet at `HOST:PORT`, where node 0 listens (default $WEFT_RENDEZVOUS)")
	setCompletions(cmd, "bind", "auto", "core", "none")
	for _, flag := range []string{"np", "timeout", "grace", "debug", "nodes", "node-rank", "rendezvous"} {
		setCompletions(cmd, flag)
	}
	return cmd
}

// profileSetting returns the entry of the ranks' environment for --profile. Its path is absolute, as
// a rank may start in another directory.
func profileSetting(value string) (string, error) {
	if value = strings.TrimSpace(value); value == "" || strings.HasPrefix(value, "-") {
		return "", fmt.Errorf("--profile needs the name of a folder, and has %q", value)
	}
	dir, err := settings.ParseFolder(value)
	if dir != "" && err == nil {
		value, err = filepath.Abs(dir)
	}
	if err != nil {
		return "", fmt.Errorf("--profile: %w", err)
	}
	return settings.EnvProfile + "=" + value, nil
}

// nodeConfig returns nil for a job of one host. A node refuses bad settings before it joins,
// so that the others go on waiting for it.
func nodeConfig(cmd *cobra.Command, flags rendezvous.NodeFlags, o launch.Options) (*rendezvous.Config, error) {
	if given := cmd.Flags().Changed; !given("nodes") {
		if given("node-rank") || given("rendezvous") {
			return nil, errors.New("how many hosts? --node-rank and --rendezvous need --nodes N")
		}
		warnOfOtherHosts(cmd)
		return nil, nil
	}
	s, err := settings.Load([]settings.Override{{Name: settings.EnvTransport, Value: o.Transport}})
	if err == nil {
		err = wireup.CheckSettings(s)
	}
	if err != nil {
		return nil, err
	}
	s.KeepGoing = o.KeepGoing
	cfg, err := rendezvous.ForNode(s, flags, o.Ranks, pml.WireVersion)
	return &cfg, err
}

// warnOfOtherHosts speaks up if --nodes seems forgotten, as each host would then report success alone.
func warnOfOtherHosts(cmd *cobra.Command) {
	entry, _ := boot.StartMark()
	if s, _ := settings.FromEnv(); s.Rendezvous != "" { // The ranks report a bad setting.
		entry = settings.EnvRendezvous + "=" + s.Rendezvous
	}
	if entry != "" {
		cmd.PrintErrf("weft: %s suggests a job of several hosts, but this one runs alone. To join the others, add --nodes N\n", entry)
	}
}

func runJob(cmd *cobra.Command, o launch.Options) error {
	// Under "go tool" we are not on the PATH, and another version may be.
	if o.Argv[0] == "weft" {
		self, err := os.Executable()
		if err != nil {
			return err
		}
		o.Argv[0] = self
	}
	// A thread that starts a rank keeps its P, and the launcher needs a second one meanwhile.
	runtime.GOMAXPROCS(max(2, runtime.GOMAXPROCS(0)))
	o.Inherited = inherit.Inheritable()
	signals, stop := launch.NotifySignals()
	defer stop()
	o.Signals, o.Stdin, o.Stdout, o.Stderr = signals, cmd.InOrStdin(), cmd.OutOrStdout(), cmd.ErrOrStderr()
	if status, err := launch.Run(cmd.Context(), o); err != nil {
		return &exitError{status, err}
	}
	return nil
}
