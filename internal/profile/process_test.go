package profile_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime/pprof"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/launch"
	"github.com/weft-hpc/weft/internal/profile/format"
	"github.com/weft-hpc/weft/mpi"
)

// programEnv tells the test binary that it is a rank of one of the programs.
const programEnv = "WEFT_TEST_PROGRAM"

// programs are what rank 0 does between two barriers.
var programs = map[string]func(context.Context, *mpi.Comm) error{
	"nothing": func(context.Context, *mpi.Comm) error { return nil },
	"error":   func(context.Context, *mpi.Comm) error { return errors.New("no input\nat all") },
	"panic":   func(context.Context, *mpi.Comm) error { panic("out of range") },
	"abort": func(_ context.Context, world *mpi.Comm) error {
		world.Job().Abort(7, errors.New("diverged"))
		return nil
	},
	"terminated": func(context.Context, *mpi.Comm) error {
		fmt.Println(terminateJob)
		time.Sleep(time.Minute)
		return errors.New("no signal has come")
	},
	"killed": func(context.Context, *mpi.Comm) error {
		for len(tablesOrNone(os.Getenv("WEFT_PROFILE"), 0).Calls) == 0 {
			time.Sleep(10 * time.Millisecond)
		}
		return dieOf(unix.SIGKILL)
	},
	"catches SIGTERM": func(ctx context.Context, _ *mpi.Comm) error {
		ctx, stop := signal.NotifyContext(ctx, unix.SIGTERM)
		err := unix.Kill(os.Getpid(), unix.SIGTERM)
		<-ctx.Done()
		stop()
		time.Sleep(100 * time.Millisecond) // A second signal would kill it now.
		return err
	},
	"changes directory": func(context.Context, *mpi.Comm) error { return os.Chdir("/") },
	"starts a child": func(ctx context.Context, _ *mpi.Comm) error {
		child := exec.CommandContext(ctx, "/proc/self/exe")
		child.Env, child.Stderr = append(os.Environ(), programEnv+"=nothing"), os.Stderr
		return child.Run()
	},
	"spawns": func(ctx context.Context, world *mpi.Comm) error {
		self, err := os.Executable()
		if err == nil {
			_, err = world.Spawn(ctx, 0, mpi.Command{Path: self, Ranks: 2, Env: []string{programEnv + "=nothing"}})
		}
		return err
	},
	"profiles itself": func(context.Context, *mpi.Comm) error { return nil },
}

func dieOf(sig unix.Signal) error {
	err := unix.Kill(os.Getpid(), sig)
	time.Sleep(time.Minute)
	return errors.Join(err, errors.New("the signal has not ended the rank"))
}

func TestMain(m *testing.M) {
	name := os.Getenv(programEnv)
	if name == "" {
		m.Run()
		return
	}
	var own bytes.Buffer
	if name == "profiles itself" && pprof.StartCPUProfile(&own) != nil {
		os.Exit(1)
	}
	mpi.Main(func(ctx context.Context, world *mpi.Comm) error {
		if err := world.Barrier(ctx); err != nil {
			return err
		}
		if world.Rank() == 0 {
			if err := programs[name](ctx, world); err != nil {
				return err
			}
		}
		return world.Barrier(ctx)
	})
	if own.Len() > 0 { // Somebody has stopped the program's CPU profile.
		os.Exit(1)
	}
	os.Exit(0)
}

// terminateJob is what a rank prints to have its launcher get SIGTERM.
const terminateJob = "terminate"

type terminator chan<- os.Signal

func (signals terminator) Write(p []byte) (int, error) {
	if bytes.Contains(p, []byte(terminateJob)) {
		signals <- unix.SIGTERM
	}
	return len(p), nil
}

func run(t *testing.T, program string, ranks int, dir string) (status int, stderr string) {
	self, err := os.Executable()
	require.NoError(t, err)
	var out bytes.Buffer
	signals := make(chan os.Signal, 1)
	status, _ = launch.Run(t.Context(), launch.Options{
		Ranks: ranks, Argv: []string{self}, Bind: "none", Stdout: terminator(signals), Stderr: &out, Signals: signals, Timeout: 2 * time.Minute,
		Env: []string{programEnv + "=" + program, "WEFT_PROFILE=" + dir, "GORACE=atexit_sleep_ms=0"},
	})
	return status, out.String()
}

func tablesOrNone(dir string, rank int) format.Rank {
	content, _ := os.ReadFile(filepath.Join(dir, format.TablesFile(rank)))
	r, _ := format.ReadTables(bytes.NewReader(content))
	return r
}

func requireCPUProfile(t *testing.T, dir string, rank int) {
	content, err := os.ReadFile(filepath.Join(dir, format.CPUFile(rank)))
	require.NoError(t, err)
	r, err := gzip.NewReader(bytes.NewReader(content))
	require.NoError(t, err)
	content, err = io.ReadAll(r)
	require.NoError(t, err)
	require.True(t, bytes.Contains(content, []byte("nanoseconds")))
}

func TestARankLeavesItsProfileHoweverItEnds(t *testing.T) {
	for program, want := range map[string]struct {
		status      int
		state, note string
	}{
		"nothing":         {0, format.Closed, ""},
		"error":           {1, format.Failed, "The rank failed: no input"},
		"panic":           {2, format.Failed, "The rank failed: panic: out of range"},
		"abort":           {7, format.Failed, "The rank failed: diverged"},
		"terminated":      {128 + int(unix.SIGTERM), format.Failed, "The rank failed: its launcher ended the job with a signal"},
		"killed":          {128 + int(unix.SIGKILL), format.Running, "The CPU profile is missing, since it is written only when the rank ends."},
		"catches SIGTERM": {0, format.Closed, ""},
		"profiles itself": {0, format.Closed, "There is no CPU profile, since the program was taking its own."},
	} {
		t.Run(program, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			status, stderr := run(t, program, 2, dir)
			require.Equal(t, want.status, status, stderr)
			first, second := tablesOrNone(dir, 0), tablesOrNone(dir, 1)
			assert.Equal(t, want.state, first.State)
			assert.Equal(t, want.note, strings.Join(first.Notes, " "))
			require.NotEmpty(t, first.Calls)
			assert.Equal(t, "Barrier", first.Calls[0].Name)
			assert.Equal(t, first.Job, second.Job)
			if assert.NotEmpty(t, second.Calls); status != 0 {
				assert.Equal(t, format.Failed, second.State, "it has lost its peer, or got SIGTERM")
			}
			if !strings.Contains(want.note, "CPU") {
				requireCPUProfile(t, dir, 0)
			}
		})
	}
}

func TestASecondRunLeavesTheFirstOnesProfileAlone(t *testing.T) {
	t.Chdir(t.TempDir())
	const dir = "a relative path"
	status, stderr := run(t, "changes directory", 8, dir)
	require.Zero(t, status, stderr)
	first := tablesOrNone(dir, 0)
	require.Equal(t, format.Closed, first.State)

	status, stderr = run(t, "nothing", 9, dir)
	require.Equal(t, 1, status)
	require.Contains(t, stderr, "holds the profile of another job")
	require.Equal(t, first, tablesOrNone(dir, 0))
	require.NoFileExists(t, filepath.Join(dir, format.TablesFile(8)))
}

func TestJobsThatARankStartsGetFoldersOfTheirOwn(t *testing.T) {
	for program, ranks := range map[string]int{"starts a child": 1, "spawns": 2} {
		dir := t.TempDir()
		status, stderr := run(t, program, 1, dir)
		require.Zero(t, status, stderr)
		require.Equal(t, 1, tablesOrNone(dir, 0).Size)
		inner, err := filepath.Glob(filepath.Join(dir, "job-*"))
		require.NoError(t, err)
		require.Len(t, inner, 1, program)
		child := tablesOrNone(inner[0], ranks-1)
		assert.Equal(t, []any{ranks, format.Closed}, []any{child.Size, child.State})
		assert.Equal(t, program == "starts a child", strings.Contains(stderr, inner[0]), "only a child gets a warning")
	}
}
