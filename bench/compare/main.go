// Compare races weft against Open MPI, MPICH and bare libfabric, and reports
// ratios. ci/compare builds the programs that it starts, and runs it.
// docs/performance.md describes the method and the command line.
//
// A machine's speed drifts, so contenders run one right after another and only
// times of the same round are divided. A contender that is missing, fails or
// hangs is reported as that, beside every figure that it might have changed.
//
// It is a module of its own to keep the plotting library out of the
// dependencies of programs that import mpi.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

type config struct {
	bin, out, openMPI5, otherWeft string
	names, filter                 string
	sizes                         sizeFilter
	seed                          uint64
	rounds, ms                    int
	timeout                       time.Duration
	quick, rerun, png, list       bool
}

func main() {
	c := parseArgs(os.Args[1:])
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := c.run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

// parseArgs accepts flags both before and after the words of a name.
func parseArgs(args []string) config {
	c := config{openMPI5: os.Getenv("OPENMPI5")}
	flags := flag.NewFlagSet("compare [NAME,...]", flag.ExitOnError)
	flags.StringVar(&c.bin, "bin", ".cache/compare", "the `folder` of programs that ci/compare built")
	flags.StringVar(&c.out, "out", "out", "write the results and the heat map to this `folder`")
	flags.StringVar(&c.filter, "rows", "", "run only the cells and rows whose names match this `regexp`, in any letter case")
	flags.Func("sizes", "run only the sets' cells in this `list` of sizes and ranges, such as 8,200,4k-64k", c.sizes.parse)
	flags.Uint64Var(&c.seed, "seed", 0, "draw the sizes between the powers of two from this `number` (default: a new one)")
	flags.IntVar(&c.rounds, "rounds", 0, fmt.Sprintf("run everything this many times (default: %d for sets, up to %d for rows)", someRounds, manyRounds))
	flags.IntVar(&c.ms, "ms", 0, "time batches of this many `milliseconds` (default: 2 to 40, by workload)")
	flags.BoolVar(&c.rerun, "rerun", true, fmt.Sprintf("run the cells above %v again", rerunAbove))
	flags.StringVar(&c.otherWeft, "weft", "", "also race the build in this `folder`, an earlier copy of .cache/compare/weft")
	flags.DurationVar(&c.timeout, "timeout", time.Minute, "give up on a contender whose turn takes this long")
	flags.BoolVar(&c.quick, "quick", false, "run each workload once, briefly, to see that it works")
	flags.BoolVar(&c.png, "png", false, "draw a small heat map without figures too, as PNG")
	flags.BoolVar(&c.list, "list", false, "print the names of the sets and rows, and stop")
	var words []string
	for {
		_ = flags.Parse(args) // It exits on an error.
		if flags.NArg() == 0 {
			break
		}
		words, args = append(words, flags.Arg(0)), flags.Args()[1:]
	}
	c.names, c.seed = strings.Join(words, " "), cmp.Or(c.seed, 1+rand.Uint64N(999_999))
	return c
}

func (c config) run(ctx context.Context) error {
	rows, err := c.chooseRows()
	if err != nil {
		return err
	}
	if c.list {
		var names []string
		for _, r := range rows {
			names = append(names, cmp.Or(r.set, r.name))
		}
		fmt.Println(strings.Join(slices.Compact(names), "\n"))
		return nil
	}
	if err := os.MkdirAll(c.out, 0o777); err != nil {
		return err
	}
	fmt.Fprintln(os.Stderr, "Sizes are drawn from -seed", c.seed)
	results, err := race{timeout: c.timeout, rerun: c.rerun && !c.quick, progress: os.Stderr}.run(ctx, rows)
	if err != nil {
		return err
	}
	rep := report{Machine: describeMachine(c), Seed: c.seed, Quick: c.quick, Sets: scoreSets(results), Rows: results}
	rep.print(os.Stdout)
	if err := errors.Join(rep.save(c.out), rep.saveHeatMap(c.out, c.png)); err != nil {
		return err
	}
	fmt.Println("Results are in", c.out)
	if len(rep.faults()) > 0 {
		return errors.New("some contenders did not finish")
	}
	return nil
}
