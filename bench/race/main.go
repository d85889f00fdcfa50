// Race times the workloads that weft is compared on. bench/twin/race.c does the
// same work in C, takes the same arguments and prints the same lines; a change
// to one belongs in the other.
//
//	weft run -n 2 race [-ms N] [-from DIR] latency:8 bw:1048576:written ...
//
// A workload is NAME:N, or NAME:N:written to write the source before each use.
// The workloads on the command line are one turn. When a turn is over, rank 0
// prints "WORKLOAD FIGURE UNIT" for each. With -from, every rank then reads more
// turns, one on each line, from the named pipe DIR/RANK. It uses no CPU while it
// waits there, so a driver can let several jobs take turns on the same cores.
package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/weft-hpc/weft/mpi"
)

// maxN keeps a mistyped workload from exhausting memory: bw holds 64 N bytes.
const maxN = 16 << 20

// A workload measures one figure, which is valid on rank 0.
type workload struct {
	measure  func(r *racer, n int) float64
	unit     string
	pairOnly bool // it needs exactly two ranks
}

var workloads = map[string]workload{
	"latency":               {latency, "us", true},
	"bw":                    {bw, "us", true},
	"bibw":                  {bibw, "us", true},
	"halo":                  {halo, "us", false},
	"step":                  {step, "us", false},
	"barrier":               {barrier, "us", false},
	"bcast":                 {bcast, "us", false},
	"allgather":             {allgather, "us", false},
	"alltoall":              {alltoall, "us", false},
	"reduce-int32-sum":      {reduce[int32](mpi.Sum), "us", false},
	"reduce-int32-max":      {reduce[int32](mpi.Max), "us", false},
	"reduce-float64-sum":    {reduce[float64](mpi.Sum), "us", false},
	"reduce-float64-max":    {reduce[float64](mpi.Max), "us", false},
	"allreduce-int32-sum":   {allreduce[int32](mpi.Sum), "us", false},
	"allreduce-int32-max":   {allreduce[int32](mpi.Max), "us", false},
	"allreduce-float64-sum": {allreduce[float64](mpi.Sum), "us", false},
	"allreduce-float64-max": {allreduce[float64](mpi.Max), "us", false},
	"put":                   {put, "us", true},
	"get":                   {get, "us", true},
	"accumulate":            {accumulate, "us", true},
	"fetch-and-op":          {fetchAndOp, "us", true},
	"fetch-and-op-busy":     {fetchAndOpBusy, "us", true},
	"deep":                  {deep, "us", true},
	"threads":               {threads, "us", true},
	"column":                {column, "us", true},
	"ring":                  {ring, "us", false},
	"first":                 {first, "us", false},
	"write":                 {write, "us", false},
	"warm":                  {warm, "us", false},
	"overlap-sleep":         {overlapSleep, "%", false},
	"overlap-compute":       {overlapCompute, "%", false},
	"busy":                  {busy, "us", true},
	"idle":                  {idle, "%", true},
	"allocs":                {allocs, "allocs", true},
}

// unchangedOnly names the workloads that cannot write their source.
var unchangedOnly = []string{
	"fetch-and-op", "fetch-and-op-busy", "deep", "threads", "column", "ring", "overlap-sleep", "overlap-compute", "busy", "idle", "allocs",
}

func main() {
	ms := flag.Int("ms", 100, "time each workload for about this many `milliseconds`")
	from := flag.String("from", "", "read more turns from the named pipes `DIR`/RANK")
	seal := flag.Bool("seal", false, "add to each figure the time to encrypt and decrypt N bytes; the C twin lacks this flag")
	flag.Parse()
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		turns := io.Reader(strings.NewReader(strings.Join(flag.Args(), " ") + "\n"))
		if *from != "" {
			// The pipe is opened first, so that any result tells the driver that all ranks hold theirs.
			pipe, err := os.Open(filepath.Join(*from, strconv.Itoa(world.Rank())))
			if err != nil {
				return err
			}
			defer pipe.Close()
			turns = io.MultiReader(turns, pipe)
		}
		r := newRacer(ctx, world, time.Duration(*ms)*time.Millisecond)
		r.addsSealing = *seal
		lines := bufio.NewScanner(turns)
		for lines.Scan() {
			if err := r.runTurn(strings.Fields(lines.Text())); err != nil {
				return err
			}
		}
		return lines.Err()
	})
}

// runTurn prints only at the end, because output wakes the launcher, which would
// take a core from the next workload.
func (r *racer) runTurn(specs []string) error {
	var output strings.Builder
	for _, text := range specs {
		s, err := parse(text, r.ranks)
		if err != nil {
			return err
		}
		fmt.Fprintf(&output, "%s %.6g %s\n", text, r.run(s), s.unit)
	}
	r.barrier()
	if r.rank == 0 {
		fmt.Print(output.String())
	}
	return nil
}

func (r *racer) run(s spec) float64 {
	r.written = s.written
	r.version++ // What an earlier workload received must not pass this one's check.
	if r.addsSealing {
		return s.measure(r, s.n) + sealAndOpen(r, s.n)
	}
	return s.measure(r, s.n)
}

// A spec is a workload with its arguments.
type spec struct {
	workload
	n       int
	written bool
}

func parse(text string, ranks int) (s spec, err error) {
	name, number, _ := strings.Cut(text, ":")
	number, s.written = strings.CutSuffix(number, ":written")
	var ok bool
	if s.workload, ok = workloads[name]; !ok {
		return s, fmt.Errorf("unknown workload %q: choose from %s", text, strings.Join(slices.Sorted(maps.Keys(workloads)), ", "))
	}
	if s.n, err = strconv.Atoi(number); err != nil || s.n < 1 || s.n > maxN {
		return s, fmt.Errorf("workload %q: write %s:N or %[2]s:N:written, with N from 1 to %d", text, name, maxN)
	}
	if s.written && slices.Contains(unchangedOnly, name) {
		return s, fmt.Errorf("workload %q: %s has no written source, so write %[2]s:N", text, name)
	}
	if ranks < 2 || ranks > 2 && s.pairOnly {
		return s, fmt.Errorf("workload %q needs 2 ranks, and this job has %d", text, ranks)
	}
	return s, nil
}
