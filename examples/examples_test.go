// Package examples_test runs each example as real processes. Each example's own
// test checks it against a serial result.
package examples_test

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/launch"
)

type job struct {
	ranks     int
	transport string
}

var jobs = []job{{1, "auto"}, {3, "auto"}, {8, "auto"}}

func TestExamplesPrintTheSameResultOnAnyJob(t *testing.T) {
	bin := t.TempDir()
	output, err := exec.CommandContext(t.Context(), "go", "build", "-o", bin, "./...").CombinedOutput()
	require.NoError(t, err, "%s", output)

	for _, c := range []struct {
		argv []string
		want func(ranks int) string
	}{
		{[]string{"ring", "-laps", "20"}, func(n int) string { return fmt.Sprintf("ring: %d ranks, 20 laps: token %d", n, 10*n*(n-1)) }},
		{[]string{"heat", "-n", "50", "-steps", "100", "-o", filepath.Join(bin, "heat.png")}, always("heat: 50x50 cells, 100 steps: mean temperature 0.092629436")},
		{[]string{"cg", "-n", "40"}, func(n int) string {
			return fmt.Sprintf("cg: 40x40 unknowns on %d ranks, 74 iterations: peak 0.07356254", n)
		}},
		{[]string{"sort", "-n", "200000"}, always("sort: 200000 keys: checksum f75c30a8553e0a9f")},
		{[]string{"train", "-samples", "100", "-width", "8", "-steps", "50"}, always("train: 100 samples, 50 steps: mean squared error 0.092165")},
		{[]string{"bfs", "-n", "20000"}, always("bfs: 18801 of 20000 vertices reached, in 32 levels")},
		{[]string{"kmers", "-genome", "3000", "-reads", "40"}, always("kmers: 3200 in all, 1996 distinct, 1050 seen once")},
		{[]string{"farm", "-n", "100000", "-grow", "2"}, always("farm: 9592 primes below 100000, ending [99971 99989 99991]")},
	} {
		for _, j := range jobs {
			t.Run(fmt.Sprintf("%s/%d/%s", c.argv[0], j.ranks, j.transport), func(t *testing.T) {
				var printed strings.Builder
				_, err := launch.Run(t.Context(), launch.Options{
					Ranks: j.ranks, Transport: j.transport, Timeout: 2 * time.Minute,
					Argv:   append([]string{filepath.Join(bin, c.argv[0])}, c.argv[1:]...),
					Stdout: &printed, Stderr: &printed,
				})
				require.NoError(t, err, printed.String())
				require.Equal(t, c.want(j.ranks)+"\n", printed.String())
			})
		}
	}
	require.FileExists(t, filepath.Join(bin, "heat.png"))
}

func always(line string) func(int) string { return func(int) string { return line } }
