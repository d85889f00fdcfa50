package main

import (
	"bufio"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

var spawns = flag.Int("spawns", 100, "children that each rank spawns in turn")

// A starter prepares a scenario with arguments, on some ranks.
type starter func(t *testing.T, name string, args ...string) *process

func underRun(ranks int, flags ...string) starter {
	return func(t *testing.T, name string, args ...string) *process {
		p := runScenario(t, name, ranks, flags...)
		p.Args = append(p.Args, args...)
		return p
	}
}

func alone(t *testing.T, name string, args ...string) *process {
	return weft(t, slices.Concat(scenario.Argv(name)[1:], args)...)
}

func withAndWithoutALauncher(t *testing.T, test func(*testing.T, starter)) {
	t.Run("run", func(t *testing.T) { test(t, underRun(1)) })
	t.Run("alone", func(t *testing.T) { test(t, alone) })
}

func (p *process) sortedLines() []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(p.stdout.String()), "\n"))
}

func TestSpawnedRanksComputeAndSpawn(t *testing.T) {
	for _, transport := range []string{"--transport=auto", "--transport=tcp"} {
		require.Equal(t, scenario.Spawned(2), underRun(2, transport)(t, "spawn").requireExit(t, 0).sortedLines())
	}
	require.Equal(t, scenario.Spawned(1), alone(t, "spawn").requireExit(t, 0).sortedLines())
}

func TestSpawningAgainAndAgainLeavesNothingBehind(t *testing.T) {
	times := *spawns
	if testing.Short() {
		times /= 20
	}
	require.Equal(t, strings.Repeat("child\n", 2*times), underRun(2)(t, "spawn-often", fmt.Sprint(times)).requireExit(t, 0).stdout.String())
	require.Equal(t, strings.Repeat("child\n", 3), underRun(1, "--transport=tcp")(t, "spawn-often", "3").requireExit(t, 0).stdout.String())
	require.Equal(t, strings.Repeat("child\n", 3), alone(t, "spawn-often", "3").requireExit(t, 0).stdout.String())
}

func TestAnyTextReachesASpawnedRank(t *testing.T) {
	withAndWithoutALauncher(t, func(t *testing.T, start starter) {
		p := start(t, "spawn-text", t.TempDir()).requireExit(t, 0)
		require.Equal(t, strings.Repeat("arrived\n", len(scenario.AwkwardTexts)), p.stdout.String())
	})
}

func TestACommandThatFailsIsAnErrorOnEveryRank(t *testing.T) {
	causes := map[string]string{
		"program": `cannot run "./no-such-program": .*no such file`, "wdir": `cannot use wdir "/no/such/dir": no such file`,
		"host": `cannot start ranks on "elsewhere.invalid"`, "many": `cannot start 5001 ranks`, "hangs": `context canceled`,
		"fails": `spawned rank \d+ exited with status 3 before it joined`, "ends": `spawned rank \d+ exited with status 0 before it joined`,
	}
	for ranks, start := range map[int]starter{1: alone, 2: underRun(2)} {
		p := start(t, "spawn-bad", "program", "wdir", "host", "many", "hangs", "fails", "ends").requireExit(t, 0)
		for name, cause := range causes {
			require.Regexp(t, fmt.Sprintf(`(?s)(%s: Spawn: %s.*){%d}`, name, cause, ranks), p.stdout.String())
		}
		require.Equal(t, ranks+1, strings.Count(p.stdout.String(), "world of"))
	}
}

func TestASpawnedRankThatNeverCallsInitTimesOut(t *testing.T) {
	p := alone(t, "spawn-bad", "stalls", "only")
	p.Env = append(os.Environ(), "WEFT_INIT_TIMEOUT=300ms")
	require.Contains(t, p.requireExit(t, 0).stdout.String(), "WEFT_INIT_TIMEOUT")
}

func TestASpawnedRanksFailureEndsTheJob(t *testing.T) {
	require.Equal(t, "weft: spawned rank 1 exited with status 3", underRun(1)(t, "spawn-and-lose").requireExit(t, 3).lastLine())
	require.Contains(t, alone(t, "spawn-and-lose").requireExit(t, 3).lastLine(), "spawned rank 0 exited with status 3")
}

func TestASpawnedRankIsInTheHangReport(t *testing.T) {
	p := underRun(2)(t, "spawn-other", "hang-announced")
	p.Stdout = nil
	output, err := p.StdoutPipe()
	require.NoError(t, err)
	p.Stderr = p.Stdout
	require.NoError(t, p.Start())
	lines := bufio.NewScanner(output)
	readPids(t, lines, 3)
	askUntil(t, p, lines, "a cycle: rank 0 waits to receive from rank 2 (tag 0), rank 2 waits to receive from rank 1")
	p.signal(t, unix.SIGTERM)
	p.requireExit(t, 143)
}

func TestASpawnedRankGetsSignalsAndATag(t *testing.T) {
	p := underRun(1, "--tag-output", "--grace", "1h")(t, "spawn-other", "checkpoint")
	p.Dir = t.TempDir()
	lines := p.startReading(t)
	for range 2 {
		require.True(t, lines.Scan())
		require.Regexp(t, `^(\[0\] rank 0|\[1\] rank 1) is process`, lines.Text())
	}
	p.signal(t, unix.SIGTERM)
	p.requireExit(t, 0)
	require.FileExists(t, filepath.Join(p.Dir, "checkpoint.1"))
}

func TestJobsThatWereStartedApartConnect(t *testing.T) {
	server := underRun(2)(t, "accept")
	lines := server.startReading(t)
	require.True(t, lines.Scan())
	client := alone(t, "connect")
	client.Env = append(os.Environ(), "PORT_NAME="+lines.Text())
	require.Equal(t, []string{"2 of 3 []: world of 1, sum 3", "rank 2 to 0 by shm", "rank 2 to 1 by shm"}, client.requireExit(t, 0).sortedLines())
	for lines.Scan() {
		require.Regexp(t, `sum 3$|by shm$`, lines.Text())
	}
	server.requireExit(t, 0)
}

func TestRanksThatMetAtARendezvousSpawn(t *testing.T) {
	inEachWay(t, "spawn", func(t *testing.T, job []*process) {
		output := strings.TrimSpace(requireEnd(t, job, 0, ""))
		require.Equal(t, scenario.Spawned(4), slices.Sorted(strings.SplitSeq(output, "\n")))
	})
}

func TestASpawnedRanksStatusBecomesThatOfEveryNode(t *testing.T) {
	inEachWay(t, "spawn-and-lose", func(t *testing.T, job []*process) {
		requireEnd(t, job, 3, "")
		require.Regexp(t, `spawned rank \d+ exited with status 3`, job[len(job)-1].stderr.String())
	})
}
