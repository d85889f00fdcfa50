package main

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

// hangGuard is how long a test waits before it takes a job to have hung.
const hangGuard = 3 * time.Minute

// TestMain lets the test binary stand in for weft and for the ranks, so that the
// race detector sees both.
func TestMain(m *testing.M) {
	scenario.RunIfSelected()
	if len(os.Args) > 1 && !strings.HasPrefix(os.Args[1], "-") {
		main()
		return
	}
	os.Setenv("GORACE", "atexit_sleep_ms=0")
	os.Exit(m.Run())
}

// A process is one run of weft.
type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func weft(t testing.TB, args ...string) *process {
	ctx, cancel := context.WithTimeout(t.Context(), hangGuard)
	t.Cleanup(cancel)
	self, err := os.Executable()
	require.NoError(t, err)
	p := &process{Cmd: exec.CommandContext(ctx, self, args...)}
	p.Stdout, p.Stderr = &p.stdout, &p.stderr
	p.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // It must not share a developer's terminal.
	return p
}

// runScenario prepares "weft run" of a scenario.
func runScenario(t testing.TB, name string, ranks int, flags ...string) *process {
	return weft(t, slices.Concat([]string{"run", "-n", strconv.Itoa(ranks)}, flags, scenario.Argv(name))...)
}

// requireExit starts p if need be, and requires that it exit with status.
func (p *process) requireExit(t testing.TB, status int) *process {
	t.Helper()
	if p.Process == nil {
		require.NoError(t, p.Start())
	}
	_ = p.Wait()
	require.Equal(t, status, p.ProcessState.ExitCode(), "standard error:\n%s", &p.stderr)
	return p
}

// startReading starts p and returns the lines of its standard output.
func (p *process) startReading(t testing.TB) *bufio.Scanner {
	p.Stdout = nil
	stdout, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	return bufio.NewScanner(stdout)
}

// lastLine returns the last line of standard error.
func (p *process) lastLine() string {
	text := strings.TrimSuffix(p.stderr.String(), "\n")
	return text[strings.LastIndexByte(text, '\n')+1:]
}

// readPids reads "rank R is process P" for count ranks, and returns P by R.
func readPids(t testing.TB, lines *bufio.Scanner, count int) []int {
	pids := make([]int, count)
	for slices.Contains(pids, 0) {
		var rank, pid int
		require.True(t, lines.Scan(), "the job ended early")
		_, err := fmt.Sscanf(lines.Text(), "rank %d is process %d", &rank, &pid)
		require.NoError(t, err, lines.Text())
		pids[rank] = pid
	}
	return pids
}

// awaitState waits until each process is in one of the states of proc(5). One that
// is gone counts as a zombie.
func awaitState(t testing.TB, states string, pids ...int) {
	t.Helper()
	for _, pid := range pids {
		require.Eventually(t, func() bool {
			stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			if err != nil {
				stat = []byte(") Z")
			}
			return strings.ContainsRune(states, rune(stat[bytes.LastIndexByte(stat, ')')+2]))
		}, hangGuard, time.Millisecond, "process %d", pid)
	}
}

func onEachTransport(t *testing.T, test func(t *testing.T, transport string)) {
	transports := []string{"shm"}
	if strings.HasSuffix(version(), "with cgo") {
		transports = append(transports, "fabric:tcp", "fabric:sockets")
	}
	for _, name := range transports {
		t.Run(name, func(t *testing.T) { test(t, "--transport="+name) })
	}
}

func TestVersionNamesTheBuild(t *testing.T) {
	require.Regexp(t, `^weft \S+, built by go1\S+.* for linux/\w+ with(out)? cgo\n$`, weft(t, "version").requireExit(t, 0).stdout.String())
}

func TestEveryCommandsHelpHasExamples(t *testing.T) {
	for _, cmd := range rootCommand().Commands() {
		require.Contains(t, weft(t, cmd.Name(), "--help").requireExit(t, 0).stdout.String(), "Examples:\n", cmd.Name())
	}
}

func TestAWordThatNoCommandKnowsIsAUsageError(t *testing.T) {
	for _, args := range []string{"oops", "help oops", "info oops", "info --oops", "version oops", "completion oops", "completion bash oops"} {
		p := weft(t, strings.Fields(args)...).requireExit(t, 2)
		require.Regexp(t, `(?s)oops.*\nSee 'weft.* --help'\n$`, p.stderr.String(), args)
		require.Empty(t, p.stdout.String(), args)
	}
	for _, args := range []string{"help", "help run", "completion"} {
		require.Contains(t, weft(t, strings.Fields(args)...).requireExit(t, 0).stdout.String(), "Usage:", args)
	}
}

func TestAMistakenFlagNamesItsCure(t *testing.T) {
	for args, want := range map[string]string{
		"run -n 2 -timeout 5s true":     "-timeout needs two dashes: --timeout",
		"run -n 2 -transport=tcp true":  "-transport needs two dashes: --transport",
		"run -np 2 -nodes 2 true":       "-nodes needs two dashes: --nodes",
		"run -n 2 -host a true":         "weft run has no -host: it starts ranks only on this host",
		"run -n 2 --oops true -timeout": "unknown flag: --oops",
		"run -n 2 --hostfile h true":    "weft run has no --hostfile: it starts ranks only on this host",
		"run -n 2 --profile ./solver":   `--profile took "./solver" for its folder`,
		"run -n 2 -x A=b true":          "the ranks inherit its environment",
	} {
		require.Contains(t, weft(t, strings.Fields(args)...).requireExit(t, 2).stderr.String(), want, args)
	}
}

func TestShellsCompleteCommandsAndChoices(t *testing.T) {
	require.Contains(t, weft(t, "completion", "bash").requireExit(t, 0).stdout.String(), "__start_weft")
	require.Contains(t, weft(t, "__complete", "r").requireExit(t, 0).stdout.String(), "run\t")
	require.Contains(t, weft(t, "__complete", "run", "--bind", "").requireExit(t, 0).stdout.String(), "auto\ncore\nnone\n")
}
