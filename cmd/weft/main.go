// Weft starts, measures and inspects programs that use the weft library.
// "weft --help" lists its commands.
package main

import (
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weft-hpc/weft/internal/job/launch"
)

// lastLineTime is how long a job that must end may take to print why.
const lastLineTime = 2 * time.Second

func main() {
	err := execute(rootCommand(), os.Args[1:])
	if err == nil {
		return
	}
	status := launch.StatusFailure
	if exit, ok := errors.AsType[*exitError](err); ok {
		status = exit.status
	}
	if status == launch.StatusTimeout || errors.Is(err, launch.ErrOutputDropped) {
		// The job must end even if the reader of standard error has stalled too.
		time.AfterFunc(lastLineTime, func() { os.Exit(status) })
	}
	fmt.Fprintln(os.Stderr, "weft:", err)
	if errors.Is(err, launch.ErrInterrupted) {
		launch.RaiseInterrupt()
	}
	os.Exit(status)
}

// execute runs a command line. Whatever is refused before a command starts is a
// usage error.
func execute(root *cobra.Command, args []string) error {
	started := false
	root.PersistentPreRun = func(*cobra.Command, []string) { started = true }
	root.SetArgs(rewriteNP(root, args))
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error { return explainFlags(cmd, args, err) })
	checkBuiltins(root)
	cmd, err := root.ExecuteC()
	if err != nil && !started {
		return usageError(cmd, err)
	}
	return err
}

// checkBuiltins makes cobra's own commands refuse a word that they do not know. They
// would print help and succeed.
func checkBuiltins(root *cobra.Command) {
	root.InitDefaultHelpCmd()
	root.InitDefaultCompletionCmd()
	for _, cmd := range root.Commands() {
		switch cmd.Name() {
		case "help":
			cmd.Args = func(_ *cobra.Command, topic []string) error {
				_, _, err := root.Find(topic)
				return err
			}
		case "completion": // its arguments are checked only if it can run
			cmd.RunE = func(cmd *cobra.Command, _ []string) error { return cmd.Help() }
		}
	}
}

func rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "weft",
		Short: "MPI's messaging for Go programs, with no MPI installed",
		Example: `  weft run -n 4 ./examples/ring   build a package and run it on 4 ranks
  weft report prof                say where a profiled job's time went
  weft bench latency              measure two ranks on this host
  srun weft check                 test the hosts and links of a cluster
  weft info                       list transports, devices and settings`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.AddCommand(runCommand())
	root.AddCommand(reportCommand())
	root.AddCommand(benchCommand())
	root.AddCommand(checkCommand())
	root.AddCommand(infoCommand())
	root.AddCommand(versionCommand())
	root.Version = version()
	root.SetVersionTemplate("{{.Version}}\n")
	return root
}

// An exitError ends the command with a particular status.
type exitError struct {
	status int
	error
}

func (e *exitError) Unwrap() error { return e.error }

// usageError is for a command line that cannot be followed.
func usageError(cmd *cobra.Command, err error) error {
	return &exitError{launch.StatusUsage, fmt.Errorf("%s\nSee '%s --help'", strings.TrimSpace(err.Error()), cmd.CommandPath())}
}
