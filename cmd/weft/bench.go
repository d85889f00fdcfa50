package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/weft-hpc/weft/bench/osu"
	"github.com/weft-hpc/weft/mpi"
)

const benchHelp = `Bench runs one of the OSU micro-benchmarks, with OSU's flags and output. Under a
launcher or WEFT_RENDEZVOUS it uses that job's ranks; alone, it starts two on
this host.

  Two ranks:     latency, bw, bibw, latency_mt
  Pairs:         multi_lat, mbw_mr
  Collectives:   barrier, bcast, reduce, allreduce, allgather, alltoall,
                 gather, scatter, reduce_scatter
  Nonblocking:   ibarrier, ibcast, iallreduce, ialltoall
  One-sided:     put_latency, get_latency, put_bw, get_bw, acc_latency,
                 fop_latency, cas_latency

Each name also works with the prefix osu_.`

const benchExamples = `  weft bench latency
  weft bench bw --transport tcp -m 1k:1M -c
  weft run -n 8 weft bench allreduce -f`

func benchCommand() *cobra.Command {
	var o osu.Options
	var transport string
	cmd := &cobra.Command{
		Use:                   "bench NAME [flags] [H H]",
		Short:                 "Measure latency, bandwidth or a collective, as OSU's benchmarks do",
		Long:                  benchHelp,
		Example:               benchExamples,
		ValidArgs:             osu.Names(),
		DisableFlagsInUseLine: true,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return usageError(cmd, fmt.Errorf("which benchmark? Choose from %s", strings.Join(osu.Names(), ", ")))
			}
			o.Memory = args[1:]
			b, err := osu.New(args[0], o)
			if err != nil {
				return usageError(cmd, err)
			}
			if !startedAsRank() {
				return launchSelf(cmd, b.Check(ownRanks, ownRanks))
			}
			mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
				return b.Run(ctx, world, cmd.OutOrStdout())
			}, mpi.WithTransport(transport))
			return nil
		},
	}
	cmd.CompletionOptions.SetDefaultShellCompDirective(cobra.ShellCompDirectiveNoFileComp)
	flags := cmd.Flags()
	flags.StringVarP(&o.Sizes, "message-size", "m", "", "sizes from MIN, doubling, to MAX, as `[MIN:]MAX` (default 1:4MiB; collectives 1:1MiB)")
	flags.StringVarP(&o.Iterations, "iterations", "i", "", "time `N` iterations (default: OSU's, by size)")
	flags.StringVarP(&o.Warmup, "warmup", "x", "", "warm up with `N` iterations (default: OSU's, by size)")
	flags.StringVarP(&o.Window, "window-size", "W", "", "bandwidth: keep `N` messages in flight (default 64)")
	flags.StringVarP(&o.Buffers, "buffer-num", "b", "", "bandwidth: `single|multiple` buffers in a window (default single)")
	flags.StringVarP(&o.Threads, "threads", "t", "", "latency_mt: goroutines on each rank, as `[SEND:]RECV` (default 1:2)")
	flags.StringVarP(&o.Creation, "win-options", "w", "", "one-sided: `allocate|create` the window (default allocate)")
	flags.StringVarP(&o.Sync, "sync-option", "s", "", "one-sided: complete operations by `flush|lock|fence` (default flush)")
	flags.BoolVarP(&o.Validate, "validation", "c", false, "send new data each time and check it; a failure exits non-zero")
	flags.BoolVarP(&o.Full, "full", "f", false, "collectives: add the fastest and the slowest rank")
	flags.BoolVarP(&o.Tails, "tail-lat", "z", false, "add the 50th, 90th and 99th percentile")
	flags.BoolVar(&o.JSON, "json", false, "write JSON instead of OSU's table")
	addTransportFlag(cmd, &transport)
	setCompletions(cmd, "buffer-num", "single", "multiple")
	setCompletions(cmd, "win-options", "allocate", "create")
	setCompletions(cmd, "sync-option", "flush", "lock", "fence")
	return cmd
}
