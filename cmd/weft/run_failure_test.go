package main

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

var jobs = flag.Int("jobs", 2, "jobs run by the tests that look for races between failures")

func TestARankThatExitsIsNamedAndNotItsSurvivors(t *testing.T) {
	onEachTransport(t, func(t *testing.T, transport string) {
		for job := range *jobs {
			name := []string{"exit", "exit-with-init"}[job%2]
			require.Equal(t, "weft: rank 1 exited with status 3", runScenario(t, name, 3, transport).requireExit(t, 3).lastLine(), "job %d", job)
		}
	})
}

// argsWithPids returns the arguments to run a scenario whose ranks first give their
// pids, even before Init.
func argsWithPids(name string, ranks int, flags ...string) []string {
	wrapper := []string{"sh", "-c", `echo "rank $PMI_RANK is process $$"; exec "$@"`, "sh"}
	return slices.Concat([]string{"run", "-n", fmt.Sprint(ranks)}, flags, wrapper, scenario.Argv(name))
}

func TestARankKilledAtAnyMomentIsNamed(t *testing.T) {
	const ranks = 4
	onEachTransport(t, func(t *testing.T, transport string) {
		random, slowest := rand.New(rand.NewPCG(1, 2)), time.Duration(0)
		for job := range *jobs {
			p := weft(t, argsWithPids("traffic", ranks, transport)...)
			lines := p.startReading(t)
			pids, target := readPids(t, lines, ranks), random.IntN(ranks)
			if job%4 != 1 { // otherwise the kill falls before or in Init
				require.True(t, lines.Scan(), "no message flows")
			}
			time.Sleep(time.Duration(random.Int64N(int64(20 * time.Millisecond))))

			killed := time.Now()
			require.NoError(t, unix.Kill(pids[target], unix.SIGKILL))
			p.requireExit(t, 137)
			slowest = max(slowest, time.Since(killed))
			require.Equal(t, fmt.Sprintf("weft: rank %d was killed by SIGKILL", target), p.lastLine(), "job %d", job)
			awaitState(t, "Z", pids...)
		}
		t.Logf("the slowest of %d jobs ended %v after the kill", *jobs, slowest.Round(time.Millisecond))
	})
}

func TestEveryWayToFailEndsTheJob(t *testing.T) {
	for name, want := range map[string]struct {
		status   int
		lastLine string
	}{
		"abort":         {7, "aborted the job with status 7"},
		"error":         {1, "aborted the job with status 1"},
		"panic":         {2, "aborted the job with status 2"},
		"exit-unclosed": {1, "exited without calling Close"},
		"exit-early":    {1, "exited without calling Init"},
	} {
		t.Run(name, func(t *testing.T) {
			p := runScenario(t, name, 3).requireExit(t, want.status)
			require.Contains(t, p.lastLine(), "weft: rank 1 "+want.lastLine)
			if strings.HasPrefix(want.lastLine, "aborted") {
				require.Contains(t, p.stderr.String(), scenario.ErrPlanned.Error())
			}
		})
	}
}

func TestNoRankOutlivesAKilledLauncher(t *testing.T) {
	onEachTransport(t, func(t *testing.T, transport string) {
		p := runScenario(t, "traffic", 2, transport)
		pids := readPids(t, p.startReading(t), 2)
		require.NoError(t, p.Process.Kill())
		p.requireExit(t, -1)
		awaitState(t, "Z", pids...)
	})
}

func TestNoChildOfARankOutlivesTheJob(t *testing.T) {
	const child = `sleep 600 & echo "rank $PMI_RANK is process $!"`
	p := weft(t, "run", "-n", "2", "sh", "-c", child)
	pids := readPids(t, p.startReading(t), 2)
	p.requireExit(t, 0)
	awaitState(t, "Z", pids...)

	// The launcher answers only once it has started every rank.
	p = weft(t, "run", "-n", "2", "bash", "-c", `echo cmd=init >&$PMI_FD; read -r _ <&$PMI_FD; `+child+"; wait")
	pids = readPids(t, p.startReading(t), 2)
	require.NoError(t, p.Process.Kill())
	p.requireExit(t, -1)
	awaitState(t, "Z", pids...)
}

func TestAKilledLauncherLeavesNoBuiltProgram(t *testing.T) {
	p := weft(t, "run", "-n", "1", "./app", "wait")
	tmp := sourceTree(t, p)
	require.True(t, p.startReading(t).Scan())
	require.False(t, isEmpty(tmp))
	require.NoError(t, p.Process.Kill())
	p.requireExit(t, -1)
	require.Eventually(t, func() bool { return isEmpty(tmp) }, hangGuard, time.Millisecond)
}

// startIdleRanks starts two ranks that run a script and then idle.
func startIdleRanks(t *testing.T, script string, flags ...string) (*process, *bufio.Scanner, []int) {
	script += `; echo "rank $PMI_RANK is process $$"; while :; do sleep 0.05; done`
	p := weft(t, slices.Concat([]string{"run", "-n", "2"}, flags, []string{"sh", "-c", script})...)
	lines := p.startReading(t)
	return p, lines, readPids(t, lines, 2)
}

func (p *process) signal(t *testing.T, sig unix.Signal) { require.NoError(t, p.Process.Signal(sig)) }

func TestSignalsArePassedOn(t *testing.T) {
	p, lines, pids := startIdleRanks(t, `trap 'echo USR1' USR1; trap 'echo INT' INT`)
	for _, sig := range []unix.Signal{unix.SIGUSR1, unix.SIGINT} {
		p.signal(t, sig)
		for range pids {
			require.True(t, lines.Scan())
			require.Equal(t, unix.SignalName(sig), "SIG"+lines.Text())
		}
	}
	p.signal(t, unix.SIGINT) // the second kills
	require.Equal(t, "weft: the job was ended by SIGINT", p.requireExit(t, 130).lastLine())

	p, _, _ = startIdleRanks(t, "true")
	p.signal(t, unix.SIGTERM)
	require.Equal(t, "weft: the job was ended by SIGTERM", p.requireExit(t, 143).lastLine())

	p, _, _ = startIdleRanks(t, `trap 'exit 0' TERM`)
	p.signal(t, unix.SIGTERM)
	p.requireExit(t, 0)
}

func TestCtrlZStopsTheRanksToo(t *testing.T) {
	p := runScenario(t, "traffic", 2)
	pids := append(readPids(t, p.startReading(t), 2), p.Process.Pid)
	p.signal(t, unix.SIGTSTP)
	awaitState(t, "T", pids...)
	p.signal(t, unix.SIGCONT)
	awaitState(t, "RS", pids...)
	p.signal(t, unix.SIGTERM)
	p.requireExit(t, 143)
}

// askUntil sends Ctrl-\ until the answer holds want, since the ranks may not be
// stuck yet. p has been started with merged output.
func askUntil(t *testing.T, p *process, lines *bufio.Scanner, want string) {
	for answer := ""; !strings.Contains(answer, want); time.Sleep(10 * time.Millisecond) {
		p.signal(t, unix.SIGQUIT)
		for answer = ""; !strings.Contains(answer, "still running"); answer += lines.Text() + "\n" {
			require.True(t, lines.Scan(), "no %q in:\n%s", want, answer)
		}
	}
}

// startMerged starts a scenario and returns the lines of both its outputs, and its ranks' pids.
func startMerged(t *testing.T, name string, ranks int) (*process, *bufio.Scanner, []int) {
	p := weft(t, argsWithPids(name, ranks)...)
	p.Stdout = nil
	output, err := p.StdoutPipe()
	require.NoError(t, err)
	p.Stderr = p.Stdout
	require.NoError(t, p.Start())
	lines := bufio.NewScanner(output)
	return p, lines, readPids(t, lines, ranks)
}

func TestCtrlBackslashExplainsAHang(t *testing.T) {
	p, lines, _ := startMerged(t, "hang-tag", 2)
	askUntil(t, p, lines, "rank 1 expects tag 5 from rank 0, but rank 0 sent tag 6")
	askUntil(t, p, lines, "  in Sendrecv at scenario/failing.go:")
	p.signal(t, unix.SIGTERM)
	p.requireExit(t, 143)

	p, lines, pids := startMerged(t, "hang-cycle", 3)
	askUntil(t, p, lines, "a cycle: rank 0 waits to receive from rank 2 (tag 0), rank 2 waits to receive from rank 1")
	require.NoError(t, unix.Kill(pids[1], unix.SIGSTOP))
	awaitState(t, "T", pids[1])
	askUntil(t, p, lines, "rank 2 waits for rank 1, which does not answer: it is stopped")
	p.signal(t, unix.SIGTERM)
	p.requireExit(t, 143)
}

func TestATimeoutReportsOnEveryRank(t *testing.T) {
	p := runScenario(t, "hang-cycle", 2, "--timeout", "300ms").requireExit(t, 124)
	require.Regexp(t, `(?s)waiting for:\nrank 0 .*\nrank 1 `, p.stderr.String())
	require.Equal(t, "weft: the job ran past its timeout of 300ms", p.lastLine())
}
