package main

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/weft-hpc/weft/internal/job/launch"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/wireup"
)

// addTransportFlag adds --transport, and checks its value before cmd runs.
func addTransportFlag(cmd *cobra.Command, name *string) {
	cmd.Flags().StringVar(name, "transport", "",
		"auto, shm, tcp, tls, fabric[:PROVIDER], fabric-tagged:PROVIDER or verbs[:DEVICE] (default $WEFT_TRANSPORT, or auto)")
	setCompletions(cmd, "transport", "auto", "shm", "tcp", "tls", "fabric", "fabric:net", "fabric:tcp", "fabric:verbs", "fabric-tagged:tcp", "verbs")
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := wireup.Check(*name); err != nil {
			return usageError(cmd, err)
		}
		return nil
	}
}

func setCompletions(cmd *cobra.Command, flag string, choices ...string) {
	cobra.CheckErr(cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(choices, cobra.ShellCompDirectiveNoFileComp)))
}

// runFlags returns where the flags of "weft run" are in a command line, or nothing for another
// command. It stops at the program, whose flags are its own.
func runFlags(root *cobra.Command, args []string) (indexes []int) {
	if len(args) == 0 || args[0] != "run" {
		return nil
	}
	run, _, _ := root.Find(args[:1])
	for i := 1; i < len(args) && strings.HasPrefix(args[i], "-") && args[i] != "--"; i++ {
		indexes = append(indexes, i)
		if flag := run.Flag(strings.TrimLeft(args[i], "-")); args[i] == "-n" || flag != nil && flag.NoOptDefVal == "" {
			i++ // its value
		}
	}
	return indexes
}

// rewriteNP rewrites mpirun's -np as --np, which would otherwise be -n with the value "p".
func rewriteNP(root *cobra.Command, args []string) []string {
	for _, i := range runFlags(root, args) {
		if args[i] == "-np" || strings.HasPrefix(args[i], "-np=") {
			args[i] = "-" + args[i]
		}
	}
	return args
}

const severalHosts = "it starts ranks only on this host, so run it on each with --nodes, --node-rank and --rendezvous"

// mpirunFlags says what to do in place of the commonest flags of mpirun and mpiexec.
var mpirunFlags = map[string]string{
	"host":          severalHosts,
	"hosts":         severalHosts,
	"hostfile":      severalHosts,
	"machinefile":   severalHosts,
	"oversubscribe": "leave it out, as there may always be more ranks than cores",
	"bind-to":       "use --bind",
	"x":             "the ranks inherit its environment, so set the variable there",
}

// explainFlags replaces the parser's error if "weft run" was given a flag of mpirun's, or a long
// flag with one dash, as Go's own tools take them.
func explainFlags(cmd *cobra.Command, args []string, err error) error {
	for _, i := range runFlags(cmd.Root(), args) {
		typed, _, _ := strings.Cut(args[i], "=")
		if cure, ok := mpirunFlags[strings.TrimLeft(typed, "-")]; ok {
			return fmt.Errorf("weft run has no %s: %s", typed, cure)
		}
		if cmd.Flag(typed[1:]) != nil {
			return fmt.Errorf("%s needs two dashes: -%s", typed, typed)
		}
	}
	return err
}

// rankCount is a decimal number. pflag's own would read 010 as 8.
type rankCount int

func (n *rankCount) Type() string   { return "N" }
func (n *rankCount) String() string { return strconv.Itoa(int(*n)) }

func (n *rankCount) Set(text string) error {
	count, err := strconv.Atoi(strings.TrimSpace(text))
	if err != nil {
		return fmt.Errorf("want a whole number from 1 to %d", launch.MaxRanks)
	}
	*n = rankCount(count)
	return nil
}

// setRank returns what reads a rank's number into an option that may be left out.
func setRank(option **int) func(string) error {
	return func(text string) error {
		rank, err := strconv.Atoi(strings.TrimSpace(text))
		if err != nil {
			return errors.New("want the number of a rank, such as 0")
		}
		*option = &rank
		return nil
	}
}

// duration is a length of time, spelled as in the settings.
type duration time.Duration

func (t *duration) Type() string { return "time" }

func (t *duration) String() string {
	if *t == 0 {
		return ""
	}
	return time.Duration(*t).String()
}

func (t *duration) Set(text string) error {
	d, err := settings.ParseDuration(text)
	*t = duration(d)
	return err
}
