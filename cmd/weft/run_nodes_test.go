package main

import (
	"bufio"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

const token = "0123456789abcdef0123456789ABCDEF"

var rendezvousUsed atomic.Int32

// newRendezvous returns a loopback address and port that no other test or process has.
func newRendezvous() string {
	pid := os.Getpid()
	return fmt.Sprintf("127.%d.%d.%d:%d", 1+pid>>16, pid>>8&255, pid&255, 10000+rendezvousUsed.Add(1))
}

// asNodes prepares count launchers of two ranks each.
func asNodes(t *testing.T, count int, args ...string) (nodes []*process) {
	address := newRendezvous()
	for node := range count {
		flags := []string{"run", "--nodes", strconv.Itoa(count), "--node-rank", strconv.Itoa(node), "--rendezvous", address, "-n", "2"}
		p := weft(t, append(flags, args...)...)
		p.Env = append(os.Environ(), "WEFT_TOKEN="+token)
		nodes = append(nodes, p)
	}
	return nodes
}

// asBareRanks prepares count ranks that have no launcher.
func asBareRanks(t *testing.T, count int, argv ...string) (ranks []*process) {
	address := newRendezvous()
	for rank := range count {
		p := weft(t, argv[1:]...)
		p.Env = append(os.Environ(), "WEFT_TOKEN="+token, "WEFT_RENDEZVOUS="+address, fmt.Sprint("WEFT_SIZE=", count), fmt.Sprint("WEFT_RANK=", rank))
		ranks = append(ranks, p)
	}
	return ranks
}

// inEachWay runs a test on a job of four ranks: on two nodes, and with no launcher.
func inEachWay(t *testing.T, name string, test func(t *testing.T, job []*process)) {
	t.Run("nodes", func(t *testing.T) { test(t, asNodes(t, 2, scenario.Argv(name)...)) })
	t.Run("bare", func(t *testing.T) { test(t, asBareRanks(t, 4, scenario.Argv(name)...)) })
}

func startAll(t *testing.T, job []*process) []*process {
	for _, p := range slices.Backward(job) {
		if p.Process == nil {
			require.NoError(t, p.Start())
		}
	}
	return job
}

// requireEnd requires that every process end with the status, and with the line unless that is
// empty. It returns their standard output.
func requireEnd(t *testing.T, job []*process, status int, lastLine string) (output string) {
	t.Helper()
	for _, p := range startAll(t, job) {
		if output += p.requireExit(t, status).stdout.String(); lastLine != "" {
			require.Equal(t, lastLine, p.lastLine())
		}
		require.NotContains(t, output+p.stderr.String(), token)
	}
	return output
}

func TestRanksThatMeetOnOneHostUseSharedMemory(t *testing.T) {
	inEachWay(t, "links", func(t *testing.T, job []*process) {
		require.Equal(t, 12, strings.Count(requireEnd(t, job, 0, ""), " by shm\n"))
		require.Empty(t, job[0].stderr.String()+job[1].stderr.String())
	})
}

func TestNodesNumberTheirRanksInTurn(t *testing.T) {
	nodes := asNodes(t, 2, "--tag-output", "sh", "-c", `echo "$PMI_RANK of $PMI_SIZE$WEFT_TOKEN" $(cat)`)
	nodes[0].Stdin, nodes[1].Stdin = strings.NewReader("input"), strings.NewReader("unread")
	lines := slices.Sorted(strings.Lines(requireEnd(t, nodes, 0, "")))
	require.Equal(t, []string{"[0] 0 of 4 input\n", "[1] 1 of 4\n", "[2] 2 of 4\n", "[3] 3 of 4\n"}, lines)
}

func TestAbortEndsEveryProcessWithItsStatus(t *testing.T) {
	const line = "weft: rank 1 aborted the job with status 7"
	requireEnd(t, asNodes(t, 2, scenario.Argv("abort")...), 7, line)
	for _, p := range startAll(t, asBareRanks(t, 3, scenario.Argv("abort")...)) {
		require.Contains(t, p.requireExit(t, 7).stderr.String(), line+": "+scenario.ErrPlanned.Error())
	}
}

func TestARanksStatusBecomesThatOfEveryNode(t *testing.T) {
	requireEnd(t, asNodes(t, 3, scenario.Argv("exit")...), 3, "weft: rank 1 exited with status 3")
	requireEnd(t, asNodes(t, 2, "sh", "-c", "[ $PMI_RANK != 3 ] || { sleep 0.1; exit 5; }"), 5, "weft: rank 3 exited with status 5")

	program := strings.Join(scenario.Argv("hello"), " ")
	nodes := asNodes(t, 2, "sh", "-c", "[ $PMI_RANK -ge 2 ] || exec "+program)
	requireEnd(t, nodes, 1, "weft: rank 2 exited without calling Init, and the other ranks wait for it there")
}

// startTraffic returns the ranks' pids once messages flow.
func startTraffic(t *testing.T, job []*process) []int {
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { reader.Close() })
	for _, p := range job {
		p.Stdout = writer
	}
	startAll(t, job)
	writer.Close()
	return readPids(t, bufio.NewScanner(reader), 4)
}

func TestAKilledRankIsNamedEverywhere(t *testing.T) {
	for _, target := range []int{0, 3} {
		nodes := asNodes(t, 2, scenario.Argv("traffic")...)
		require.NoError(t, unix.Kill(startTraffic(t, nodes)[target], unix.SIGKILL))
		requireEnd(t, nodes, 137, fmt.Sprintf("weft: rank %d was killed by SIGKILL", target))

		ranks := asBareRanks(t, 4, scenario.Argv("traffic")...)
		require.NoError(t, unix.Kill(startTraffic(t, ranks)[target], unix.SIGKILL))
		ranks[target].requireExit(t, -1)
		for _, p := range slices.Delete(ranks, target, target+1) {
			require.Contains(t, p.requireExit(t, 1).stderr.String(), fmt.Sprintf("weft: rank %d ended without calling Close\n", target))
		}
	}
}

func TestAKilledLauncherEndsTheOtherNodes(t *testing.T) {
	for target := range 2 {
		nodes := asNodes(t, 2, "sh", "-c", `echo "rank $PMI_RANK is process $$"; exec sleep 600`)
		pids := startTraffic(t, nodes)
		require.NoError(t, nodes[target].Process.Kill())
		nodes[target].requireExit(t, -1)
		require.Equal(t, fmt.Sprintf("weft: the weft run of node %d ended before its ranks", target), nodes[1-target].requireExit(t, 1).lastLine())
		awaitState(t, "Z", pids...)
	}
}

func TestAnyProcessExplainsAHangOfTheWholeJob(t *testing.T) {
	inEachWay(t, "hang-announced", func(t *testing.T, job []*process) {
		asked := job[1]
		asked.Stderr = nil
		stderr, err := asked.StderrPipe()
		require.NoError(t, err)
		startTraffic(t, job)
		lines := bufio.NewScanner(stderr)
		askUntil(t, asked, lines, "a cycle: rank 0 waits to receive from rank 3 (tag 0), rank 3 waits to receive from rank 2")
		askUntil(t, asked, lines, "rank 0 is waiting\n  in Recv at scenario/")
		asked.signal(t, unix.SIGTERM)
		for _, p := range job {
			require.Error(t, p.Wait())
		}
	})
}

func TestATimeoutOnOneNodeReportsOnAllAndEndsThem(t *testing.T) {
	for name, program := range map[string][]string{
		"hung":     scenario.Argv("hang-cycle"),
		"finished": {"sh", "-c", "[ $PMI_RANK -ge 2 ] || exec sleep 600"},
	} {
		nodes := asNodes(t, 2, program...)
		nodes[1].Args = slices.Insert(nodes[1].Args, 2, "--timeout=300ms")
		requireEnd(t, nodes, 124, "")
		require.Regexp(t, `(?s)waiting for:\nrank 0 .*\nrank 3 .*weft: the job ran past its timeout of 300ms\n$`, nodes[1].stderr.String(), name)
		require.Equal(t, "weft: on node 1, the job ran past its timeout of 300ms", nodes[0].lastLine(), name)
	}
}

func TestABadCommandLineOnOneNodeLeavesTheOthersWaiting(t *testing.T) {
	nodes := asNodes(t, 2, scenario.Argv("hello")...)
	require.NoError(t, nodes[0].Start())
	for _, c := range []struct {
		from, to string
		status   int
		want     string
	}{
		{"-n 2", "-n 3", 1, "this node has --nodes 2 -n 3, and node 0 has --nodes 2 -n 2"},
		{"--node-rank 1", "--node-rank 2", 2, `--node-rank: "2" is not a whole number from 0 to 1`},
		{"--nodes 2", "--nodes two", 2, `--nodes: "two" is not a whole number`},
		{"--nodes 2", "", 2, "need --nodes N"},
		{"--rendezvous", "--bind", 2, "--nodes needs --rendezvous HOST:PORT"},
	} {
		p := weft(t, strings.Fields(strings.Replace(strings.Join(nodes[1].Args[1:], " "), c.from, c.to, 1))...)
		p.Env = nodes[1].Env
		require.Contains(t, p.requireExit(t, c.status).stderr.String(), c.want)
	}
	p := weft(t, nodes[1].Args[1:]...)
	p.Env = append(slices.Clone(nodes[1].Env), "WEFT_NETWORK=ssl")
	require.Contains(t, p.requireExit(t, 2).stderr.String(), `WEFT_NETWORK: "ssl" is not one of`)
	require.Equal(t, 4, strings.Count(requireEnd(t, nodes, 0, ""), " of 4\n"))
}

func TestABareRankWithABadSettingLeavesItsPlaceOpen(t *testing.T) {
	ranks := asBareRanks(t, 2, scenario.Argv("hello")...)
	require.NoError(t, ranks[0].Start())
	for entry, want := range map[string]string{"WEFT_CREDIT=lots": "WEFT_CREDIT", "WEFT_NETWORK=ssl": "WEFT_NETWORK", "WEFT_TOKEN=x" + token: "another token"} {
		p := weft(t, ranks[1].Args[1:]...)
		p.Env = append(slices.Clone(ranks[1].Env), entry)
		require.Contains(t, p.requireExit(t, 1).lastLine(), want)
	}
	require.Equal(t, "rank 0 of 2\nrank 1 of 2\n", requireEnd(t, ranks, 0, ""))
}

func TestChildrenOfABareRankLeaveItsJobAlone(t *testing.T) {
	ranks := asBareRanks(t, 2, scenario.Argv("children")...)
	ranks[0].Env = append(ranks[0].Env, "WEFT_RANK=", "JOB_COMPLETION_INDEX=0", "weft_size=2")
	requireEnd(t, ranks, 0, "")
}

func TestALauncherComesBeforeTheSettings(t *testing.T) {
	p := runScenario(t, "hello", 2)
	p.Env = append(os.Environ(), "WEFT_RENDEZVOUS="+newRendezvous(), "WEFT_SIZE=many", "JOB_COMPLETION_INDEX=1")
	require.Contains(t, p.requireExit(t, 0).stdout.String(), "rank 1 of 2\n")

	ranks := asBareRanks(t, 2, scenario.Argv("hello")...)
	ranks[1].Env = append(ranks[1].Env, "PMI_FD=99", "PMI_RANK=0", "PMI_SIZE=5", "SLURM_PROCID=3") // but only a live one
	require.Equal(t, "rank 0 of 2\nrank 1 of 2\n", requireEnd(t, ranks, 0, ""))
}

func TestMarksOfSeveralRanksDrawAWarning(t *testing.T) {
	for entry, want := range map[string]string{
		"JOB_COMPLETION_INDEX=0": "JOB_COMPLETION_INDEX=0 suggests .* set WEFT_RENDEZVOUS=HOST:PORT.*WEFT_SIZE and WEFT_TOKEN\n$",
		"WORLD_SIZE=4":           "set WEFT_RENDEZVOUS=env and WEFT_TOKEN\n$",
		"WEFT_SIZE=4":            "set WEFT_RENDEZVOUS=HOST:PORT",
		"WORLD_SIZE=1":           "^$",
	} {
		p := weft(t, scenario.Argv("hello")[1:]...)
		p.Env = append(os.Environ(), entry)
		require.Equal(t, "rank 0 of 1\n", p.requireExit(t, 0).stdout.String())
		require.Regexp(t, want, p.stderr.String())
	}
}

func TestMarksOfSeveralHostsDrawOneWarningFromALauncher(t *testing.T) {
	for _, entry := range []string{"JOB_COMPLETION_INDEX=1", "WORLD_SIZE=4", "WEFT_RENDEZVOUS=" + newRendezvous()} {
		p := runScenario(t, "hello", 2)
		p.Env = append(os.Environ(), entry)
		require.Regexp(t, "^weft: "+entry+" suggests .* add --nodes N.*\n$", p.requireExit(t, 0).stderr.String())
	}
}

func TestBenchJoinsARendezvous(t *testing.T) {
	output := requireEnd(t, asBareRanks(t, 2, "weft", "bench", "latency", "-m", "8:8", "-i", "1", "-x", "1"), 0, "")
	require.Equal(t, 1, strings.Count(output, "\n8 "), output)
}

func TestInfoHidesTheToken(t *testing.T) {
	p := weft(t, "info")
	p.Env = append(os.Environ(), "weft_token="+token)
	require.Regexp(t, `WEFT_TOKEN +\(hidden\)`, requireEnd(t, []*process{p}, 0, ""))
}
