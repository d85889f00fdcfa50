package suite_test

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/launch"
	"github.com/weft-hpc/weft/mpi"
)

// These tell the test binary that it is a rank of one of the programs.
const (
	programEnv  = "WEFT_TEST_PROGRAM"
	argumentEnv = "WEFT_TEST_ARGUMENT"
	marksEnv    = "WEFT_TEST_MARKS"
)

// programs are the scenarios that need a process for each rank.
var programs = map[string]body{
	"leave early":     leaveEarly,
	"survive":         surviveKilledPeers,
	"die in sums":     dieAmongSums,
	"die in a window": dieInAWindow,
	"many windows":    makeManyWindows,
	"stop":            stopPeers,
	"compute":         computeMeanwhile,
	"flood":           flood,
	"reuse":           reusedAddressesCarryNewData,
	"all with all":    exchangeAllWithAll,
	"barriers":        manyBarriers,
	"idle":            idleInRecv,
	"signals":         exchangeUnderSignals,
	"spawn":           spawnChildren,
	"alone":           checkJobOfOne,
	"one large send":  oneLargeSend,
}

func TestMain(m *testing.M) {
	flag.Parse()
	if name := os.Getenv(programEnv); name != "" {
		runProgram(name)
		return
	}
	if run := flag.Lookup("test.run"); isLaunched() && run.Value.String() == "" {
		_ = run.Value.Set("^TestScenarios$") // any string will do for this flag
	}
	m.Run()
}

type stderr struct{}

func (stderr) Errorf(format string, args ...any) { fmt.Fprintf(os.Stderr, format+"\n", args...) }

func runProgram(name string) {
	if prepare := beforeInit[name]; prepare != nil {
		prepare()
	}
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		ctx, abort := context.WithCancel(ctx)
		defer abort()
		t := &T{tb: stderr{}, config: config{world.Job().Transport(), auto}, ctx: ctx, abort: abort, world: world}
		inParallel(1, func(int) { programs[name](ctx, t, world) })
		if ctx.Err() != nil {
			return errors.New("the test failed")
		}
		if t.closed {
			os.Exit(0)
		}
		return nil
	})
}

// beforeInit holds what some of the programs must do before they call Init.
var beforeInit = map[string]func(){"survive": installKiller, "all with all": forbidCrossMemory}

// argument returns the number that the test gave to this program.
func argument() int {
	n, _ := strconv.Atoi(os.Getenv(argumentEnv))
	return n
}

// Marks are files by which ranks signal each other without the library.
func mark(dir, name string) error { return os.WriteFile(filepath.Join(dir, name), nil, 0o600) }

func (t *T) mark(name string) { t.ok(mark(os.Getenv(marksEnv), name)) }

func (t *T) awaitMark(name string) {
	t.until(func() bool { return errOf(os.Stat(filepath.Join(os.Getenv(marksEnv), name))) == nil })
}

// A processJob is a program to launch.
type processJob struct {
	program, transport string
	ranks, argument    int
	env, wrapper       []string
	keepGoing          bool
}

type outcome struct {
	stdout, stderr string
	statuses       []int
	err            error
}

// self returns the command that runs this test binary again.
func self(t testing.TB) []string {
	path, err := os.Executable()
	require.NoError(t, err)
	return []string{path, fmt.Sprint("-test.short=", testing.Short())}
}

// try runs the job. Each rank that ends leaves the mark "exit RANK".
func (p processJob) try(t testing.TB) outcome {
	var stdout, stderr bytes.Buffer
	ranks, marks := cmp.Or(p.ranks, 2), t.TempDir()
	statuses := make([]int, ranks)
	_, err := launch.Run(context.Background(), launch.Options{
		Ranks: ranks, Argv: append(p.wrapper, self(t)...), Transport: p.transport, Bind: "none",
		Env: append(p.env, programEnv+"="+p.program, argumentEnv+"="+strconv.Itoa(p.argument), marksEnv+"="+marks,
			"GORACE=atexit_sleep_ms=0"),
		Stdout: &stdout, Stderr: &stderr, Timeout: 2 * *hangTimeout, LeaveRunning: p.keepGoing,
		OnExit: func(rank, status int) {
			statuses[rank] = status
			if err := mark(marks, fmt.Sprint("exit ", rank)); err != nil {
				t.Error(err)
			}
		},
	})
	return outcome{stdout.String(), stderr.String(), statuses, err}
}

// run requires that the job ends well and silently, and logs the figures that it prints.
func (p processJob) run(t testing.TB) string {
	o := p.try(t)
	require.NoError(t, o.err, "%s%s", o.stdout, o.stderr)
	require.Empty(t, o.stderr)
	if o.stdout != "" {
		t.Log(strings.TrimSpace(o.stdout))
	}
	return o.stdout
}

// onEach runs f for all transports at once, since these tests mostly sleep.
func onEach(t *testing.T, f func(t *testing.T, transport string)) {
	names := processTransports()
	inParallel(len(names), func(i int) { t.Run(names[i], func(t *testing.T) { f(t, names[i]) }) })
}

func (p processJob) runOnEach(t *testing.T) {
	onEach(t, func(t *testing.T, transport string) {
		p := p
		p.transport = transport
		p.run(t)
	})
}

func TestScenariosPassAsOneLaunchedJob(t *testing.T) {
	for _, transport := range processTransports() {
		if transport == "fabric:sockets" && len(chosenTransports()) == 0 {
			continue
		}
		t.Run(transport, func(t *testing.T) {
			o := processJob{transport: transport, ranks: sharedRanks, env: []string{"WEFT_TEST_LAUNCHED=1"}}.try(t)
			require.NoError(t, o.err, "%s%s", o.stdout, o.stderr)
			require.Equal(t, sharedRanks, strings.Count(o.stdout, "PASS\n"), o.stdout)
		})
	}
}

func TestTraceLogsEachPacketOnlyWhenAsked(t *testing.T) {
	p := processJob{program: "one large send", transport: "shm"}
	p.run(t)
	p.env = []string{"WEFT_TRACE=1", "WEFT_PROTOCOL=stream"}
	o := p.try(t)
	require.NoError(t, o.err)
	for _, line := range []string{`peer=1 kind=\S+.* tag=7001 .*=300000`, `peer=0 kind=\S+.* tag=7001 .*=300000`, `kind=\S+.* offset=[1-9]`} {
		require.Regexp(t, line, o.stderr)
	}
}

func oneLargeSend(_ context.Context, t *T, world *mpi.Comm) {
	if world.Rank() == 0 {
		t.send(1, 7001, 0, 300000)
	} else {
		t.expect(0, 7001, 0, 300000)
	}
}
