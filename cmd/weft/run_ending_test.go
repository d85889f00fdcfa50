package main

import (
	"bufio"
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

// stalledPipe returns a pipe that is full, and that nobody reads.
func stalledPipe(t *testing.T) *os.File {
	r, w, err := os.Pipe()
	require.NoError(t, err)
	t.Cleanup(func() { r.Close(); w.Close() })
	size, err := unix.FcntlInt(w.Fd(), unix.F_GETPIPE_SZ, 0)
	require.NoError(t, err)
	_, err = w.Write(make([]byte, size))
	require.NoError(t, err)
	return w
}

func TestATimeoutEndsAJobWhoseReaderHasStalled(t *testing.T) {
	t.Parallel()
	var all []*process
	for _, program := range []string{"yes", "echo", "yes"} { // Ranks of echo exit before the timeout.
		p := weft(t, "run", "-n", "2", "--timeout", "300ms", program)
		p.Stdout = stalledPipe(t)
		all = append(all, p)
	}
	all[2].Stderr = all[2].Stdout
	for _, p := range all {
		require.NoError(t, p.Start())
	}
	for _, p := range all[:2] {
		require.Contains(t, p.requireExit(t, 124).lastLine(), "timeout of 300ms")
	}
	all[2].requireExit(t, 124)
}

func TestAFailureIsNamedWhileTheReaderIsStalled(t *testing.T) {
	t.Parallel()
	p := weft(t, "run", "-n", "1", "sh", "-c", "echo; exit 3")
	p.Stdout, p.Stderr = stalledPipe(t), nil
	stderr, err := p.StderrPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	lines := bufio.NewScanner(stderr)
	require.True(t, lines.Scan())
	require.Contains(t, lines.Text(), "rank 0 exited with status 3; waiting for the job's output to be read")
	p.signal(t, unix.SIGTERM)
	require.True(t, lines.Scan())
	require.Contains(t, lines.Text(), "status 3; the rest of its output was not being read")
	p.requireExit(t, 3)
}

func TestTheWarningsOfBatchSystemsReachEveryRank(t *testing.T) {
	signals := []unix.Signal{unix.SIGXCPU, unix.SIGALRM, unix.SIGVTALRM, unix.SIGUSR2, unix.SIGPWR, unix.SIGWINCH, 40}
	traps := []string{"ulimit -c 0"} // SIGXCPU would make the ranks' sleep dump core.
	for _, sig := range signals {
		traps = append(traps, fmt.Sprintf("trap 'echo %d' %[1]d", sig))
	}
	p, lines, pids := startIdleRanks(t, strings.Join(traps, "; "))
	for _, sig := range signals {
		p.signal(t, sig)
		for range pids {
			require.True(t, lines.Scan())
			require.Equal(t, fmt.Sprintf("%d", sig), lines.Text())
		}
	}
	p.signal(t, unix.SIGTERM)
	p.requireExit(t, 143)
}

func TestGraceLimitsTheTimeAfterASignal(t *testing.T) {
	for _, grace := range []string{"0", "50 ms"} {
		p, _, _ := startIdleRanks(t, "trap '' TERM", "--grace", grace)
		p.signal(t, unix.SIGTERM)
		require.Equal(t, "weft: the job was ended by SIGTERM", p.requireExit(t, 143).lastLine())
	}
}

func TestGraceGivesTimeForASlowCheckpoint(t *testing.T) {
	t.Parallel()
	// It takes longer than ranks and their children have by default.
	const slow = `trap 'trap "" TERM; sleep 2.5; echo saved; exit' TERM; echo ready; while :; do sleep 0.05; done`
	for name, script := range map[string]string{
		"another rank ends first": `[ $PMI_RANK = 0 ] || { echo ready; exec sleep 600; }; ` + slow,
		"its wrapper ends first":  `[ $PMI_RANK = 0 ] || { echo ready; exit; }; (` + slow + `); true`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := weft(t, "run", "-n", "2", "--grace", "1h", "sh", "-c", script)
			lines := p.startReading(t)
			for range 2 {
				require.True(t, lines.Scan(), "a rank is not ready")
			}
			p.signal(t, unix.SIGTERM)
			require.True(t, lines.Scan())
			require.Equal(t, "saved", lines.Text())
			p.requireExit(t, 143)
		})
	}
}

func TestGraceCoversAChildWhoseOutputGoesElsewhere(t *testing.T) {
	t.Parallel()
	const script = `exec >log 2>&1; weft=$PPID
		(trap 'trap "" TERM; sleep 0.2; : >saved; exit' TERM; kill $weft; while :; do sleep 0.05; done); true`
	p := weft(t, "run", "-n", "1", "--grace", "1h", "sh", "-c", script)
	p.Dir = t.TempDir()
	p.requireExit(t, 143)
	require.FileExists(t, filepath.Join(p.Dir, "saved"))
}

func TestRanksCheckpointAtOneStepOnSIGTERM(t *testing.T) {
	p := runScenario(t, "checkpoint", 3, "--grace", "1h")
	p.Dir = t.TempDir()
	readPids(t, p.startReading(t), 3)
	p.signal(t, unix.SIGTERM)
	p.requireExit(t, 0)
	var steps []string
	for rank := range 3 {
		step, err := os.ReadFile(filepath.Join(p.Dir, fmt.Sprint("checkpoint.", rank)))
		require.NoError(t, err)
		steps = append(steps, string(step))
	}
	require.Len(t, slices.Compact(steps), 1)
}

func TestRanksThatNeverJoinAreReportedInOneLine(t *testing.T) {
	p := weft(t, append([]string{"run", "-n", "2", "env", "-i"}, scenario.Argv("hello")...)...).requireExit(t, 0)
	require.Equal(t, "rank 0 of 1\nrank 0 of 1\n", p.stdout.String())
	require.Regexp(t, `^weft: no rank has joined the job.*env -i.*put the wrapper before "weft run"\n$`, p.stderr.String())

	p = weft(t, "run", "-n", "2", "false").requireExit(t, 1)
	require.Regexp(t, `^weft: no rank has joined.*\nweft: rank . exited with status 1\n$`, p.stderr.String())

	require.Empty(t, runScenario(t, "hello", 2).requireExit(t, 0).stderr.String())
	require.Empty(t, weft(t, "run", "-n", "1", "true").requireExit(t, 0).stderr.String())
}

func TestAWarningThatCannotBeWrittenChangesNoStatus(t *testing.T) {
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	reader, broken, err := os.Pipe()
	require.NoError(t, err)
	defer broken.Close()
	require.NoError(t, reader.Close())
	for _, stderr := range []*os.File{full, broken} {
		p := weft(t, "run", "-n", "2", "echo", "hello")
		p.Stderr = stderr
		require.Equal(t, "hello\nhello\n", p.requireExit(t, 0).stdout.String())
	}
}
