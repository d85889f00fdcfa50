package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/weft-hpc/weft/internal/job/boot"
	"github.com/weft-hpc/weft/internal/job/launch"
	"github.com/weft-hpc/weft/internal/job/settings"
)

// ownRanks is how many ranks a command starts when it is not one itself.
const ownRanks = 2

func startedAsRank() bool {
	s, _ := settings.FromEnv() // Init reports a bad setting.
	return boot.Offered() || boot.UsesRendezvous(s)
}

// launchSelf runs this same command line on ownRanks ranks, unless unfit says why so few will not do.
func launchSelf(cmd *cobra.Command, unfit error) error {
	// This fails under a launcher that we cannot speak to, each of whose tasks
	// would otherwise start a job of its own.
	alone, err := boot.Connect(cmd.Context())
	if err != nil {
		return err
	}
	defer alone.Close()
	if unfit != nil {
		return usageError(cmd, unfit)
	}
	return runJob(cmd, launch.Options{Ranks: ownRanks, Argv: append([]string{"weft"}, os.Args[1:]...)})
}
