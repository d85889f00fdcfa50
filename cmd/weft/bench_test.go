package main

import (
	"encoding/json"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/bench/osu"
)

func TestBenchValidatesEverySizeOnEveryTransport(t *testing.T) {
	transports := []string{"shm", "tcp", "tls"}
	if strings.HasSuffix(version(), "with cgo") {
		transports = append(transports, "fabric:tcp", "fabric:sockets", "fabric:net", "fabric:shm")
	}
	var want []string
	for size := 1; size <= 4<<20; size *= 2 {
		want = append(want, strconv.Itoa(size))
	}
	passed := regexp.MustCompile(`(?m)^(\d+) +\d+\.\d\d +Pass$`)
	for _, transport := range transports {
		for _, command := range []string{"latency", "bw -W 3"} {
			t.Run(transport+"/"+command, func(t *testing.T) {
				args := "run -n 2 --transport " + transport + " weft bench " + command + " -c -i 2 -x 0"
				output := weft(t, strings.Fields(args)...).requireExit(t, 0).stdout.String()
				assert.Contains(t, output, "on transport "+transport)
				var sizes []string
				for _, row := range passed.FindAllStringSubmatch(output, -1) {
					sizes = append(sizes, row[1])
				}
				assert.Equal(t, want, sizes)
			})
		}
	}
}

func TestBenchAloneStartsTwoRanksWithItsFlags(t *testing.T) {
	onEachTransport(t, func(t *testing.T, flag string) {
		output := weft(t, "bench", flag, "osu_bibw", "-cm1k:1k", "-i3", "-x", "1", "-W", "2", "--json", "H", "H").requireExit(t, 0).stdout.Bytes()
		var doc struct {
			Transport     string
			Ranks, Window int
			Results       []struct {
				Size, Iterations int
				Validation       string
			}
		}
		require.NoError(t, json.Unmarshal(output, &doc))
		assert.Contains(t, doc.Transport, strings.TrimPrefix(flag, "--transport="))
		require.Len(t, doc.Results, 1)
		r := doc.Results[0]
		assert.Equal(t, []any{2, 2, 1024, 3, "Pass"}, []any{doc.Ranks, doc.Window, r.Size, r.Iterations, r.Validation})
	})
}

func TestBenchExitsNonZeroWhenValidationFails(t *testing.T) {
	self, err := os.Executable()
	require.NoError(t, err)
	// Rank 1 expects twice the bytes that rank 0 sends.
	const script = `size=$((8 << PMI_RANK)); exec "$0" bench bw -c -i 1 -m $size:$size`
	p := weft(t, "run", "-n", "2", "sh", "-c", script, self).requireExit(t, 1)
	assert.Regexp(t, `\n8 .* Fail\n$`, p.stdout.String())
	assert.Contains(t, p.stderr.String(), "validation failed")
}

func TestBenchRefusesBadInput(t *testing.T) {
	for _, c := range []struct {
		args   string
		status int
		want   string
	}{
		{"bench", 2, "which benchmark? Choose from latency, bw"},
		{"bench speed", 2, `unknown benchmark "speed"`},
		{"bench bw -m 1k:1", 2, "is backwards"},
		{"bench bw -m 32T", 2, "too large for memory"},
		{"bench bw -Q", 2, "unknown shorthand flag"},
		{"bench latency D D", 2, "only from host memory"},
		{"bench latency --transport pigeon", 2, `"pigeon" is not one of`},
		{"run -n 1 weft bench latency", 1, "needs exactly 2 ranks, and this job has 1"},
		{"run -n 3 weft bench multi_lat", 1, "needs an even number of ranks, and this job has 3"},
	} {
		t.Run(c.args, func(t *testing.T) {
			p := weft(t, strings.Fields(c.args)...).requireExit(t, c.status)
			assert.Contains(t, p.stderr.String(), c.want)
			assert.Empty(t, p.stdout.String())
		})
	}
}

func TestBenchStartsNoJobUnderALauncherThatItCannotJoin(t *testing.T) {
	p := weft(t, "bench", "latency")
	p.Env = append(os.Environ(), "SLURM_JOB_ID=1", "SLURM_STEP_ID=0", "SLURM_STEP_NUM_TASKS=2")
	assert.Contains(t, p.requireExit(t, 1).stderr.String(), "add --mpi=pmix")
}

func TestBenchHelpNamesEveryBenchmark(t *testing.T) {
	assert.Subset(t, regexp.MustCompile(`\w+`).FindAllString(benchHelp, -1), osu.Names())
}
