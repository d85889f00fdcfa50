// Compare races weft against Open MPI, MPICH and bare libfabric, and reports
// ratios. ci/compare builds the programs that it starts, and runs it.
//
// A machine's speed drifts, so a row's contenders run one right after another
// and only times of the same round are divided. A contender that is missing,
// fails or hangs is reported as that, and its row is never counted as won.
//
// It is a module of its own to keep the plotting library out of the
// dependencies of programs that import mpi.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"syscall"
	"time"
)

type config struct {
	bin, out, filter, openMPI5 string
	rounds                     int
	timeout                    time.Duration
	quick, png, list           bool
}

func main() {
	var c config
	flag.StringVar(&c.bin, "bin", ".cache/compare", "the `folder` of programs that ci/compare built")
	flag.StringVar(&c.out, "out", "out", "write the results and plots to this `folder`")
	flag.StringVar(&c.filter, "rows", "", "run only the rows whose names match this `regexp`, in any letter case")
	flag.IntVar(&c.rounds, "rounds", 0, fmt.Sprintf("run every row this many times (default: up to %d, by row)", manyRounds))
	flag.DurationVar(&c.timeout, "timeout", time.Minute, "give up on a contender whose turn takes this long")
	flag.BoolVar(&c.quick, "quick", false, "run each workload once, briefly, to see that it works")
	flag.BoolVar(&c.png, "png", false, "draw the plots as PNG too")
	flag.BoolVar(&c.list, "list", false, "print the names of the rows and stop")
	flag.Parse()
	c.openMPI5 = os.Getenv("OPENMPI5")

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := c.run(ctx, flag.Args())
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "compare:", err)
		os.Exit(1)
	}
}

func (c config) run(ctx context.Context, args []string) error {
	if len(args) > 0 {
		return fmt.Errorf("unexpected argument %q: choose rows with -rows", args[0])
	}
	rows, err := c.chooseRows()
	if err != nil {
		return err
	}
	if c.list {
		for _, r := range rows {
			fmt.Println(r.name)
		}
		return nil
	}
	if err := os.MkdirAll(c.out, 0o777); err != nil {
		return err
	}
	results, err := race(ctx, rows, c.timeout, os.Stderr)
	if err != nil {
		return err
	}
	rep := report{Machine: describeMachine(c), Quick: c.quick, Rows: results}
	rep.print(os.Stdout)
	if err := errors.Join(rep.save(c.out), rep.plot(c.out, c.png)); err != nil {
		return err
	}
	fmt.Println("Results are in", c.out)
	if len(rep.faults()) > 0 {
		return errors.New("some contenders did not finish")
	}
	return nil
}

func (c config) chooseRows() ([]row, error) {
	if c.rounds < 0 || c.timeout <= 0 {
		return nil, errors.New("-rounds and -timeout must be positive")
	}
	filter, err := regexp.Compile("(?i)" + c.filter)
	if err != nil {
		return nil, fmt.Errorf("-rows: %w", err)
	}
	cores, err := twoCores()
	if err != nil {
		return nil, err
	}
	rows := allRows(field{c.bin, c.openMPI5, cores}, c.quick)
	rows = slices.DeleteFunc(rows, func(r row) bool { return !filter.MatchString(r.name) })
	if len(rows) == 0 {
		return nil, fmt.Errorf("no row matches %q: -list names them", c.filter)
	}
	for i := range rows {
		if c.quick {
			rows[i].rounds, rows[i].ms = 1, 1
		}
		if c.rounds > 0 {
			rows[i].rounds = c.rounds
		}
	}
	return rows, nil
}
