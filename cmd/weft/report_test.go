package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/profile/format"
	"github.com/weft-hpc/weft/internal/report"
)

// A straggling job is a profiled run of the scenario "straggle".
type stragglingJob struct {
	step, transport  string
	ranks, straggler int
	quickSends       int
}

const slowRounds = 20

// run returns the profile's folder, and what the ranks printed.
func (j stragglingJob) run(t *testing.T, delay time.Duration) (dir, stopwatch string) {
	dir = t.TempDir()
	p := runScenario(t, "straggle", j.ranks, "--profile", dir, "--transport", j.transport)
	p.Args = append(p.Args, strings.Fields(fmt.Sprintln(j.step, j.straggler, delay, slowRounds, j.quickSends))...)
	return dir, p.requireExit(t, 0).stdout.String()
}

// requireWithSomeDelay runs the job with ever longer delays until check passes. On a busy machine
// any rank can be late by chance, but not by ever more.
func (j stragglingJob) requireWithSomeDelay(t *testing.T, check func(dir, stopwatch string) error) {
	var err error
	for delay := time.Duration(8+j.ranks) * time.Millisecond; delay < 3*time.Second; delay *= 3 {
		if err = check(j.run(t, delay)); err == nil {
			return
		}
		t.Logf("with a delay of %v: %v", delay, err)
	}
	t.Fatal(err)
}

func reportText(t *testing.T, dir string) string {
	return weft(t, "report", dir).requireExit(t, 0).stdout.String()
}

func reportData(t *testing.T, p *process) (data report.Data) {
	require.NoError(t, json.Unmarshal(p.stdout.Bytes(), &data))
	return data
}

// checkStraggler checks the report's third line, and its times against the ranks' stopwatches.
func (j stragglingJob) checkStraggler(t *testing.T, dir, stopwatch string) error {
	data := reportData(t, weft(t, "report", dir, "--json").requireExit(t, 0))
	require.Len(t, data.Ranks, j.ranks)
	measured, reported := map[string]float64{}, map[string]float64{}
	for line := range strings.Lines(stopwatch) {
		var rank int
		var seconds float64
		_, err := fmt.Sscan(line, &rank, &seconds)
		require.NoError(t, err, line)
		site := strings.SplitN(strings.TrimSpace(line), " ", 3)[2]
		at := slices.IndexFunc(data.Ranks[rank].Calls, func(c report.CallData) bool { return c.Site == site })
		require.GreaterOrEqual(t, at, 0, "rank %d has no call at %s", rank, site)
		measured[site] += seconds
		reported[site] += data.Ranks[rank].Calls[at].Seconds
	}
	slowest := slices.MaxFunc(slices.Collect(maps.Keys(measured)), func(a, b string) int { return cmp.Compare(measured[a], measured[b]) })
	ratio, text := reported[slowest]/measured[slowest], reportText(t, dir)
	t.Logf("reported/measured: %.4f", ratio)
	verdict := strings.Split(text, "\n")[2]
	switch {
	case data.Late[0].Rank != j.straggler || !strings.HasPrefix(verdict, fmt.Sprintf("The others waited for rank %d,", j.straggler)):
		return fmt.Errorf("it does not name rank %d alone:\n%s", j.straggler, text)
	case !strings.HasSuffix(verdict, filepath.Base(slowest)+"."):
		return fmt.Errorf("it does not name %s:\n%s", slowest, text)
	case ratio < 0.95 || ratio > 1.05:
		return fmt.Errorf("%s took %g s, and not %g s", slowest, measured[slowest], reported[slowest])
	}
	return nil
}

func eachStragglingJob(t *testing.T, steps []string, test func(*testing.T, stragglingJob)) {
	sizes := []int{2, 4, 16}
	if testing.Short() {
		sizes = []int{4}
	}
	for _, step := range steps {
		for _, transport := range []string{"shm", "tcp"} {
			for _, ranks := range sizes {
				t.Run(fmt.Sprint(step, "/", transport, "/", ranks), func(t *testing.T) {
					t.Parallel()
					test(t, stragglingJob{step: step, transport: transport, ranks: ranks})
				})
			}
		}
	}
}

func TestReportNamesTheStragglerAndTheLineThatWaited(t *testing.T) {
	eachStragglingJob(t, []string{"allreduce", "tree", "halo", "chain"}, func(t *testing.T, j stragglingJob) {
		if j.straggler = j.ranks - 1; j.step == "chain" {
			j.straggler = (j.ranks - 1) / 2 // Only the ranks after it wait in the chain.
		}
		j.requireWithSomeDelay(t, func(dir, stopwatch string) error { return j.checkStraggler(t, dir, stopwatch) })
	})
}

func TestReportNamesAStragglerOfWhichNoEventWasKept(t *testing.T) {
	j := stragglingJob{step: "chain", transport: "shm", ranks: 2, straggler: 0, quickSends: 33_000}
	j.requireWithSomeDelay(t, func(dir, _ string) error {
		for rank := range j.ranks { // The events are all of quick sends, and would take long to draw.
			require.NoError(t, os.Remove(filepath.Join(dir, format.EventsFile(rank))))
		}
		text := reportText(t, dir)
		require.Contains(t, text, "The trace lacks the later calls of ranks 0-1, which dropped")
		return unlessContains(text, "The others waited for rank 0,")
	})
}

func TestReportAccusesNobodyInABalancedJob(t *testing.T) {
	eachStragglingJob(t, []string{"allreduce", "halo"}, func(t *testing.T, j stragglingJob) {
		j.straggler = -1
		j.requireWithSomeDelay(t, func(dir, _ string) error { return unlessContains(reportText(t, dir), "No rank stands out as late.") })
	})
}

func unlessContains(text, want string) error {
	if strings.Contains(text, want) {
		return nil
	}
	return errors.New("the report does not say " + want + "\n" + text)
}

func quickProfile(t *testing.T) (dir string) {
	dir, _ = stragglingJob{step: "halo", transport: "shm", ranks: 3}.run(t, 0)
	return dir
}

func TestReportWritesThePageAndTheTrace(t *testing.T) {
	dir := quickProfile(t)
	reportText(t, dir)
	page, err := os.ReadFile(filepath.Join(dir, "report.html"))
	require.NoError(t, err)
	assert.Contains(t, string(page), "rank 2 to rank 0: 20 KiB in 20 messages")

	trace, err := os.ReadFile(filepath.Join(dir, "trace.json"))
	require.NoError(t, err)
	assert.True(t, json.Valid(trace))
	assert.Equal(t, 3*slowRounds, strings.Count(string(trace), `"name":"WaitAll"`))
	assert.Equal(t, 3*2*slowRounds, strings.Count(string(trace), `"ph":"f"`), "an arrow for each message")
}

func TestReportOfACutOffProfileKeepsItsJSONPure(t *testing.T) {
	dir := quickProfile(t)
	require.NoError(t, os.Truncate(filepath.Join(dir, "rank-1.json"), 100))
	p := weft(t, "report", "--json", dir).requireExit(t, 0)
	assert.Len(t, reportData(t, p).Ranks, 2)
	assert.Contains(t, p.stderr.String(), "weft: The figures leave out rank 1, whose tables are missing or cut off.\n")
}

func TestReportIsPrintedWhenItsFilesCannotBeWritten(t *testing.T) {
	dir := quickProfile(t)
	require.NoError(t, os.Mkdir(filepath.Join(dir, "report.html"), 0o755)) // It stops root too, as a folder's mode would not.
	p := weft(t, "report", dir).requireExit(t, 1)
	assert.Contains(t, p.stdout.String(), "3 ranks ran for")
	assert.Regexp(t, `cannot write ".*report.html": .*: copy the profile`, p.lastLine())
	assert.Len(t, reportData(t, weft(t, "report", dir, "--json").requireExit(t, 1)).Ranks, 3)
	left, err := filepath.Glob(filepath.Join(dir, "*.tmp"))
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestReportNeedsOneFolderWithAProfile(t *testing.T) {
	assert.Contains(t, weft(t, "report").requireExit(t, 2).stderr.String(), "name one folder")
	empty := t.TempDir()
	for dir, cause := range map[string]string{empty: "has no profile", empty + "/typo": "no such file or directory"} {
		p := weft(t, "report", dir, "--json").requireExit(t, 1)
		assert.Regexp(t, cause+`.*weft run --profile DIR`, p.lastLine())
		assert.Empty(t, p.stdout.String())
	}
}
