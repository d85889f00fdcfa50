package launch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sys/unix"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// scriptJob returns a job whose ranks run a script. In it, "pmi LINE" makes a PMI
// request and leaves the answer in $reply.
func scriptJob(ranks int, script string) Options {
	const prelude = `pmi() { echo "cmd=$*" >&$PMI_FD; read -r reply <&$PMI_FD; }; `
	return Options{Ranks: ranks, Argv: []string{"bash", "-c", prelude + script}, Timeout: time.Minute}
}

type outcome struct {
	output string
	status int
	err    error
}

func runJob(t *testing.T, o Options) outcome {
	var output bytes.Buffer
	if o.Stdout == nil {
		o.Stdout, o.Stderr = &output, &output
	}
	status, err := Run(t.Context(), o)
	require.Equal(t, status == 0, err == nil, "status %d with error %v", status, err)
	return outcome{output.String(), status, err}
}

func (o outcome) sortedLines() []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSuffix(o.output, "\n"), "\n"))
}

func TestTheFirstFailureEndsTheJobAndIsNamed(t *testing.T) {
	for _, c := range []struct {
		act    string
		status int
		want   string
	}{
		{"exit 3", 3, "exited with status 3"},
		{"kill -KILL $$", 137, "was killed by SIGKILL"},
		{"pmi abort exitcode=7; exit 9", 7, "aborted the job with status 7"},
		{"pmi abort exitcode=256", 1, "aborted the job with status 1"},
		{"pmi init", 1, "exited without calling Close"},
		{"exit 0", 1, "exited without calling Init"},
		{"echo hello >&$PMI_FD; sleep 600", 1, "wrote to its PMI_FD"},
		{"pmi spawn", 1, `sent the PMI command "spawn"`},
	} {
		t.Run(c.want, func(t *testing.T) {
			t.Parallel()
			got := runJob(t, scriptJob(3, `if [ $PMI_RANK = 1 ]; then `+c.act+`; else pmi init; pmi barrier_in; fi`))
			require.ErrorContains(t, got.err, "rank 1 "+c.want)
			require.Equal(t, c.status, got.status)
		})
	}
}

func TestBlameFollowsLostPeersToTheFirstFailure(t *testing.T) {
	// Rank 0 is heard first, then 2, then 1.
	const script = `lose() { echo "{\"Lost\":$1}" >&$_WEFT_REPORT_FD; }
		case $PMI_RANK in
		0) lose 1; exit 1 ;;
		1) lose 2; pmi barrier_in; sleep 0.1; pmi abort exitcode=1 ;;
		2) pmi barrier_in; exit 3 ;;
		esac`
	o := scriptJob(3, script)
	o.LeaveRunning = true
	got := runJob(t, o)
	require.EqualError(t, got.err, "rank 2 exited with status 3")
	require.Equal(t, 3, got.status)
}

func TestAPeerThatWeEndedDoesNotTakeTheBlame(t *testing.T) {
	got := runJob(t, scriptJob(2, `[ $PMI_RANK = 0 ] || sleep 600; echo '{"Lost":1}' >&$_WEFT_REPORT_FD; exit 4`))
	require.EqualError(t, got.err, "rank 0 exited with status 4 after losing rank 1")
}

func TestARankThatSaysNothingDoesNotHoldUpATimeout(t *testing.T) {
	t.Parallel()
	o := scriptJob(1, "pmi barrier_in; sleep 600")
	o.Timeout = 500 * time.Millisecond
	got := runJob(t, o)
	require.Equal(t, StatusTimeout, got.status)
	require.Regexp(t, "rank 0 (does not answer|has not called Init)", got.output)
}

func TestARankThatIgnoresSIGTERMIsKilled(t *testing.T) {
	t.Parallel()
	o := scriptJob(2, `trap '' TERM; pmi barrier_in; [ $PMI_RANK = 0 ] || exit 3; sleep 600`)
	statuses := map[int]int{}
	o.OnExit = func(rank, status int) { statuses[rank] = status }
	require.Equal(t, 3, runJob(t, o).status)
	require.Equal(t, map[int]int{0: 137, 1: 3}, statuses)
}

func TestLeaveRunningLeavesTheOthersAlone(t *testing.T) {
	t.Parallel()
	o := scriptJob(2, `[ $PMI_RANK = 0 ] || exit 3; pmi barrier_in; sleep 0.5; echo "$$ $reply"`)
	pids, statuses := map[int]int{}, map[int]int{}
	o.LeaveRunning = true
	o.OnStart = func(rank, pid int) { pids[rank] = pid }
	o.OnExit = func(rank, status int) { statuses[rank] = status }
	got := runJob(t, o)
	require.Equal(t, 3, got.status)
	require.Equal(t, map[int]int{0: 0, 1: 3}, statuses)
	require.Equal(t, fmt.Sprintf("%d cmd=barrier_out rc=-1 msg=rank 1 has exited\n", pids[0]), got.output)
}

func TestAPutIsSeenAfterTheBarrier(t *testing.T) {
	got := runJob(t, scriptJob(2, `pmi put key=k$PMI_RANK value=v$PMI_RANK; pmi get key=k$PMI_RANK; echo $reply
		pmi barrier_in; pmi get key=k$((1-PMI_RANK)); echo $reply; pmi finalize`))
	require.NoError(t, got.err)
	const miss, hit = "cmd=get_result rc=-1 msg=no such key", "cmd=get_result rc=0 value=v"
	require.Equal(t, []string{miss, miss, hit + "0", hit + "1"}, got.sortedLines())
}

func TestAContextEndsTheJob(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	o := scriptJob(2, "sleep 600")
	o.OnStart = func(int, int) { cancel() }
	_, err := Run(ctx, o)
	require.ErrorIs(t, err, context.Canceled)
}

func TestOnlyRankZeroGetsInput(t *testing.T) {
	o := scriptJob(3, "wc -c")
	o.Stdin, o.TagOutput = strings.NewReader("hello"), true
	require.Equal(t, []string{"[0] 5", "[1] 0", "[2] 0"}, runJob(t, o).sortedLines())
}

func TestLinesWrittenInPiecesStayWhole(t *testing.T) {
	o := scriptJob(2, `printf "a$PMI_RANK "; pmi barrier_in; head -c 900000 /dev/zero | tr '\0' x; pmi barrier_in
		printf '\nno newline'; pmi finalize`)
	o.TagOutput = true
	long := strings.Repeat("x", 900000)
	want := []string{"[0] a0 " + long, "[0] no newline", "[1] a1 " + long, "[1] no newline"}
	require.True(t, slices.Equal(want, runJob(t, o).sortedLines()))
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func TestOutputWithNoNewlinesPassesUnchangedInBoundedPieces(t *testing.T) {
	const size = 5*maxPending + 1
	o := scriptJob(2, fmt.Sprintf(`[ $PMI_RANK = 0 ] || head -c %d /dev/zero`, size))
	total, largest := 0, 0
	o.Stdout = writerFunc(func(p []byte) (int, error) {
		total, largest = total+len(p), max(largest, len(p))
		return len(p), nil
	})
	require.NoError(t, runJob(t, o).err)
	require.Equal(t, size, total)
	require.Equal(t, maxPending, largest)
}

func TestOutputAndErrorsToOnePlaceKeepTheirOrder(t *testing.T) {
	o := scriptJob(2, `[ $PMI_RANK = 0 ] || for i in {1..500}; do printf a; echo b >&2; echo c; done`)
	require.Equal(t, strings.Repeat("ab\nc\n", 500), runJob(t, o).output)
}

func TestALineOfOneMiBStaysWhole(t *testing.T) {
	o := scriptJob(2, `head -c 1048576 /dev/zero | tr '\0' $PMI_RANK; pmi barrier_in; echo; pmi finalize`)
	want := []string{strings.Repeat("0", 1<<20), strings.Repeat("1", 1<<20)}
	require.True(t, slices.Equal(want, runJob(t, o).sortedLines()))
}

func TestALongJobThatNoRankJoinsIsReportedOnceWhileItRuns(t *testing.T) {
	o := scriptJob(2, "cat")
	stdin, input := io.Pipe()
	var written []string
	o.Stdin, o.JoinWarning = stdin, time.Millisecond
	o.Stderr = writerFunc(func(p []byte) (int, error) {
		written = append(written, string(p))
		return len(p), input.Close() // Only this lets rank 0 end.
	})
	o.Stdout = io.Discard
	require.NoError(t, runJob(t, o).err)
	require.Len(t, written, 1)
	require.Contains(t, written[0], "no rank has joined")
}

func TestAPromptIsShownBeforeItsAnswer(t *testing.T) {
	o := scriptJob(1, `printf 'n? '; read -r n; exit $n`)
	stdin, keyboard := io.Pipe()
	o.Stdin = stdin
	o.Stdout = writerFunc(func(p []byte) (int, error) {
		fmt.Fprintln(keyboard, 5)
		return len(p), keyboard.Close()
	})
	require.Equal(t, 5, runJob(t, o).status)
}

func TestOutputThatCannotBeWrittenFailsTheJob(t *testing.T) {
	full := errors.New("disk full")
	for _, script := range []string{"echo hello", "yes"} {
		o := scriptJob(2, script)
		o.Stdout = writerFunc(func([]byte) (int, error) { return 0, full })
		require.ErrorIs(t, runJob(t, o).err, full)
	}
}

func TestADaemonHoldingTheOutputDoesNotHoldTheJob(t *testing.T) {
	t.Parallel()
	got := runJob(t, scriptJob(1, `set -m; sleep 600 & echo $!`))
	pid, err := strconv.Atoi(strings.TrimSpace(got.output))
	require.NoError(t, err)
	require.NoError(t, unix.Kill(pid, unix.SIGKILL))
	require.NoError(t, got.err)
}

func TestBindingIsInForceFromTheStart(t *testing.T) {
	b, err := planBinding("core", 2)
	require.NoError(t, err)
	o := scriptJob(2, `grep Cpus_allowed_list /proc/self/status | grep -oE '[0-9]+' | head -n 1`)
	o.Bind, o.TagOutput = "core", true
	got := runJob(t, o)
	for rank, cpus := range b.ranks {
		require.Contains(t, got.sortedLines(), fmt.Sprintf("[%d] %d", rank, cpus[0]))
	}
	after, err := planBinding("core", 2)
	require.NoError(t, err)
	require.Equal(t, b, after, "our own affinity")
}

func TestAScriptThatCannotStartIsToldItsCure(t *testing.T) {
	for _, c := range []struct {
		text string
		mode os.FileMode
		want string
	}{
		{"#!/bin/sh\ntrue\n", 0o600, "chmod +x"},
		{"true\n", 0o700, "lacks its #! line"},
		{"#!/bin/sh\r\ntrue\r\n", 0o700, "dos2unix"},
		{"#! /no/such/shell -e\ntrue\n", 0o700, "names /no/such/shell, which"},
	} {
		script := t.TempDir() + "/script"
		require.NoError(t, os.WriteFile(script, []byte(c.text), c.mode))
		got := runJob(t, Options{Ranks: 2, Argv: []string{script}})
		require.ErrorContains(t, got.err, c.want)
		require.Equal(t, StatusCannotRun, got.status)
	}
}

func TestRunLeavesNoDescriptorOpen(t *testing.T) {
	open := func() int {
		entries, err := os.ReadDir("/proc/self/fd")
		require.NoError(t, err)
		return len(entries)
	}
	notAProgram := t.TempDir() + "/data"
	require.NoError(t, os.WriteFile(notAProgram, []byte("data"), 0o700))
	before := open()
	require.NoError(t, runJob(t, scriptJob(3, "true")).err)
	require.ErrorIs(t, runJob(t, Options{Ranks: 3, Argv: []string{notAProgram}}).err, unix.ENOEXEC)
	require.Equal(t, before, open())
}
