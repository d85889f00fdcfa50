package main

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

func keepingGoing(job []*process) []*process {
	for _, p := range job {
		p.Env = append(p.Env, "WEFT_KEEP_GOING=1")
	}
	return job
}

func TestAJobThatKeepsGoingHasTheStatusOfItsSurvivors(t *testing.T) {
	byVariable := runScenario(t, "outlive-two", 4, "--transport=tcp")
	byVariable.Env = append(os.Environ(), "weft_keep_going= Yes ")
	for _, p := range []*process{runScenario(t, "outlive-two", 4, "--keep-going"), byVariable} {
		stderr := p.requireExit(t, 0).stderr.String()
		require.Equal(t, 2, strings.Count(stderr, "the survivors are [1 3]\n"), stderr)
		require.Contains(t, stderr, "weft: rank 0 was killed by SIGKILL; the job keeps going\n")
		require.Contains(t, stderr, "weft: rank 2: panic: "+scenario.ErrPlanned.Error())
		require.Contains(t, stderr, "weft: rank 2 exited with status 2; the job keeps going\n")
	}
}

func TestTheFlagWinsOverTheVariableForKeepingGoing(t *testing.T) {
	p := runScenario(t, "outlive-two", 4, "--keep-going=false")
	p.Env = append(os.Environ(), "WEFT_KEEP_GOING=1")
	require.Equal(t, "weft: rank 0 was killed by SIGKILL", p.requireExit(t, 137).lastLine())
}

func TestWhatStillEndsAJobThatKeepsGoing(t *testing.T) {
	for name, c := range map[string]struct {
		status int
		want   string
	}{
		"abort":      {7, "rank 1 aborted the job with status 7"},
		"error":      {1, "rank 1 aborted the job with status 1"},
		"exit-early": {1, "rank 1 exited without calling Init"},
	} {
		require.Contains(t, runScenario(t, name, 3, "--keep-going").requireExit(t, c.status).lastLine(), c.want, name)
	}
	p := runScenario(t, "exit-with-init", 2, "--keep-going")
	require.Error(t, p.Run())
	require.Regexp(t, "exited with status [13], and no rank on this host has survived$", p.lastLine())

	hello := strings.Join(scenario.Argv("hello"), " ")
	p = weft(t, "run", "-n", "2", "--keep-going", "sh", "-c", hello+"; exit $((5*PMI_RANK))")
	require.Equal(t, "weft: rank 1 exited with status 5", p.requireExit(t, 5).lastLine())
}

func TestBareRanksOutliveRankZero(t *testing.T) {
	ranks := startAll(t, keepingGoing(asBareRanks(t, 4, scenario.Argv("outlive-two")...)))
	ranks[0].requireExit(t, -1)
	ranks[2].requireExit(t, 2)
	requireEnd(t, []*process{ranks[1], ranks[3]}, 0, "the survivors are [1 3]")
}

func TestNodesOutliveTheirRanks(t *testing.T) {
	nodes := keepingGoing(asNodes(t, 2, scenario.Argv("outlive-two")...))
	requireEnd(t, nodes, 0, "")
	for _, p := range nodes {
		require.Contains(t, p.stderr.String(), "the survivors are [1 3]\n")
	}
}

func TestNodesOutliveEachOther(t *testing.T) {
	for sig, status := range map[unix.Signal]int{unix.SIGKILL: -1, unix.SIGTERM: 143} {
		for target, want := range []string{"[2 3]", "[0 1]"} {
			t.Run(fmt.Sprint(unix.SignalName(sig), "/", target), func(t *testing.T) {
				nodes := keepingGoing(asNodes(t, 2, scenario.Argv("outlive-half")...))
				startTraffic(t, nodes)
				nodes[target].signal(t, sig)
				nodes[target].requireExit(t, status)
				requireEnd(t, nodes[1-target:][:1], 0, "the survivors are "+want)
			})
		}
	}
}

func TestAbortEndsTheSurvivorsOfTheRendezvous(t *testing.T) {
	ranks := keepingGoing(asBareRanks(t, 4, scenario.Argv("abort-at-half")...))
	startTraffic(t, ranks)
	for _, p := range ranks[:2] {
		p.signal(t, unix.SIGKILL)
		p.requireExit(t, -1)
	}
	for _, p := range ranks[2:] {
		require.Contains(t, p.requireExit(t, 7).stderr.String(), "rank 2")
	}

	nodes := keepingGoing(asNodes(t, 4, scenario.Argv("abort-at-half")...))
	for _, p := range nodes {
		p.Args[slices.Index(p.Args, "-n")+1] = "1"
	}
	startTraffic(t, nodes)
	for _, p := range nodes[:2] {
		p.signal(t, unix.SIGKILL)
		p.requireExit(t, -1)
	}
	requireEnd(t, nodes[2:], 7, "")
}

func TestASpawnedRanksAbortEndsTheSurvivorsOfTheRendezvous(t *testing.T) {
	nodes := keepingGoing(asNodes(t, 3, scenario.Argv("abort-spawned")...))
	for _, p := range nodes {
		p.Args[slices.Index(p.Args, "-n")+1] = "1"
	}
	startTraffic(t, nodes)
	nodes[0].signal(t, unix.SIGKILL)
	nodes[0].requireExit(t, -1)
	requireEnd(t, nodes[1:], 7, "")
}

func TestAbortDoesNotEndAJobThatWasStartedApart(t *testing.T) {
	server, client := runScenario(t, "abort-apart", 1, "--keep-going"), runScenario(t, "abort-apart", 1, "--keep-going")
	lines := server.startReading(t)
	require.True(t, lines.Scan())
	client.Env = append(os.Environ(), "PORT_NAME="+lines.Text())
	client.requireExit(t, 7)
	server.requireExit(t, 0)
}

func TestAllProcessesMustAgreeOnKeepingGoing(t *testing.T) {
	nodes := asNodes(t, 2, append([]string{"--keep-going"}, scenario.Argv("hello")...)...)
	require.NoError(t, nodes[0].Start())
	p := weft(t, slices.DeleteFunc(slices.Clone(nodes[1].Args[1:]), func(arg string) bool { return arg == "--keep-going" })...)
	p.Env = nodes[1].Env
	require.Contains(t, p.requireExit(t, 1).lastLine(), "only one of this process and node 0 has --keep-going")
	requireEnd(t, nodes, 0, "")
}
