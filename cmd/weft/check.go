package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/weft-hpc/weft/internal/check"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/mpi"
)

const checkHelp = `Check shows whether a cluster is set up well. Start it as you would start your
program; alone, it starts two ranks on this host.

It lists each rank's host, cores, transport and device. It then verifies data
between ranks on one host and on neighboring hosts, and times them. Last it
names what is amiss, each with its cure. It fails only if data arrives changed
or not at all. Put its output in any bug report.`

const checkExamples = `  weft check
  srun --mpi=pmix -N 4 --ntasks-per-node 8 weft check
  mpiexec -n 16 weft check --json >check.json`

// maxCheckSize bounds the three buffers that each rank holds.
const maxCheckSize = 1 << 30

func checkCommand() *cobra.Command {
	var transport, maxSize string
	var asJSON bool
	cmd := &cobra.Command{
		Use:               "check",
		Short:             "Test and time the hosts and links of a job, and say what is amiss",
		Long:              checkHelp,
		Example:           checkExamples,
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, _ []string) error {
			size, err := settings.ParseSize(maxSize)
			if err != nil || size < 1 || size > maxCheckSize {
				return usageError(cmd, fmt.Errorf("--max-size: %q is not a size from 1 to 1GiB", maxSize))
			}
			if !startedAsRank() {
				return launchSelf(cmd, nil)
			}
			return runCheck(cmd, transport, int(size), asJSON)
		},
	}
	cmd.Flags().StringVarP(&maxSize, "max-size", "m", "4MiB", "the longest message, of `SIZE` bytes, with which bandwidth is measured too")
	cmd.Flags().BoolVar(&asJSON, "json", false, "write JSON")
	addTransportFlag(cmd, &transport)
	setCompletions(cmd, "max-size")
	return cmd
}

func runCheck(cmd *cobra.Command, transport string, maxSize int, asJSON bool) error {
	var self *rank.Rank
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		report, err := check.Run(ctx, world, self, maxSize)
		if report == nil {
			return err
		}
		if report.Version = version(); asJSON {
			err = writeJSON(cmd.OutOrStdout(), report)
		} else {
			err = report.WriteText(cmd.OutOrStdout())
		}
		if report.Failed() {
			return errors.Join(err, errors.New("data arrived changed"))
		}
		return err
	}, mpi.WithTransport(transport), mpi.Option(rank.Into(&self)))
	return nil
}
