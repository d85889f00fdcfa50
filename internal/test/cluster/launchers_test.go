//go:build launchers

package cluster

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

// patience only guards against hangs.
const patience = 2 * time.Minute

func TestMain(m *testing.M) {
	scenario.Play()
	os.Exit(m.Run())
}

// A launcher is a command that starts 4 ranks of the program that follows it.
type launcher []string

var (
	weftRun  = launcher{"weft", "run", "-n", "4"}
	hydra    = launcher{"mpiexec.mpich", "-hosts", "127.0.0.1", "-n", "4"}
	mpirun   = launcher{"mpirun.openmpi", "--oversubscribe", "--mca", "oob_tcp_if_include", "lo", "-n", "4"}
	srunPMI2 = launcher{"srun", "--mpi=pmi2", "-n", "4"}
	srunPMIx = launcher{"srun", "--mpi=pmix", "-n", "4"}

	launchers = map[string]launcher{"weft": weftRun, "hydra": hydra, "mpirun": mpirun, "srun-pmi2": srunPMI2, "srun-pmix": srunPMIx}
)

func underEach(t *testing.T, launchers map[string]launcher, test func(*testing.T, launcher)) {
	for name, l := range launchers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, l)
		})
	}
}

// with returns l with a variable set for the ranks alone.
func (l launcher) with(env ...string) launcher { return slices.Concat(l, []string{"env"}, env) }

func (l launcher) command(t *testing.T, program ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	argv := slices.Concat(l, program)
	cmd := exec.CommandContext(ctx, argv[0], argv[1:]...)
	cmd.Env = append(os.Environ(), "TMPDIR="+t.TempDir()) // concurrent mpiruns race in a shared one
	cmd.WaitDelay = 10 * time.Second
	return cmd
}

// succeeds returns the standard output of a job that must end well.
func (l launcher) succeeds(t *testing.T, program ...string) string {
	t.Helper()
	var stderr strings.Builder
	cmd := l.command(t, program...)
	cmd.Stderr = &stderr
	output, err := cmd.Output()
	require.NoError(t, err, "%s%s", output, &stderr)
	return string(output)
}

// fails returns all the output of a job that must fail, and not by hanging.
func (l launcher) fails(t *testing.T, program ...string) string {
	t.Helper()
	cmd := l.command(t, program...)
	output, _ := cmd.CombinedOutput()
	require.Positive(t, cmd.ProcessState.ExitCode(), "%s", output)
	return string(output)
}

func TestEveryLauncherGivesTheSameAnswer(t *testing.T) {
	want := weftRun.succeeds(t, "cg")
	require.Contains(t, want, "on 4 ranks")
	underEach(t, launchers, func(t *testing.T, l launcher) { require.Equal(t, want, l.succeeds(t, "cg")) })
	t.Run("hydra-inside-srun", func(t *testing.T) {
		require.Equal(t, want, slices.Concat(launcher{"srun", "--mpi=pmix", "-n", "1"}, hydra, launcher{"-launcher", "fork"}).succeeds(t, "cg"))
	})
}

func TestAFailingRankEndsTheJob(t *testing.T) {
	for _, name := range []string{"abort", "panic", "error"} {
		t.Run(name, func(t *testing.T) {
			underEach(t, launchers, func(t *testing.T, l launcher) {
				require.Regexp(t, "rank 1.*"+scenario.ErrPlanned.Error(), l.fails(t, scenario.Argv(name)...))
			})
		})
	}
}

func TestARankThatDiesBeforeInitDoesNotHangTheRest(t *testing.T) {
	underEach(t, launchers, func(t *testing.T, l launcher) {
		require.NotContains(t, l.with("WEFT_INIT_TIMEOUT=2s").fails(t, scenario.Argv("exit-early")...), "of 4\n")
	})
}

func TestChildrenOfARankLeaveItsJobAlone(t *testing.T) {
	underEach(t, launchers, func(t *testing.T, l launcher) { l.succeeds(t, scenario.Argv("children")...) })
}

func TestALauncherWithNoWayInIsAnError(t *testing.T) {
	require.Contains(t, launcher{"srun", "-n", "4"}.fails(t, "cg"), "add --mpi=pmix or --mpi=pmi2")
	require.Contains(t, append(slices.Clone(hydra), "-pmi-port").fails(t, "cg"), "drop mpiexec's -pmi-port")
	require.Contains(t, launcher{"srun", "-n", "1"}.succeeds(t, "cg"), "on 1 ranks")
	require.Contains(t, launcher{"salloc", "-n", "4"}.succeeds(t, "cg"), "on 1 ranks")
	require.Equal(t, 4, strings.Count(launcher{"srun", "-n", "4", "weft", "run", "-n", "1"}.succeeds(t, "cg"), "on 1 ranks"))
}

func TestAProgramWithoutCgoNeedsPMI1(t *testing.T) {
	require.Contains(t, srunPMI2.succeeds(t, "cg-static"), "on 4 ranks")
	require.Contains(t, srunPMIx.fails(t, "cg-static"), "CGO_ENABLED=1")
}

func TestALibraryThatCannotBeLoadedIsNamed(t *testing.T) {
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "libpmix.so.2"), nil, 0o600))
	require.Regexp(t, `libpmix\.so\.2.*install it`, srunPMIx.with("LD_LIBRARY_PATH="+dir).fails(t, "cg"))
}

func TestTheManualsBatchScriptRuns(t *testing.T) {
	page, err := os.ReadFile("../../../docs/clusters.md")
	require.NoError(t, err)
	script := regexp.MustCompile("(?s)```bash\n(#!/bin/bash\n#SBATCH.*?)```").FindSubmatch(page)
	require.NotNil(t, script)
	cg, err := exec.LookPath("cg")
	require.NoError(t, err)
	dir := t.TempDir()
	require.NoError(t, os.Symlink(cg, filepath.Join(dir, "cg")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "job.sh"), script[1], 0o600))

	// The flags fit the script to our one node.
	sbatch := launcher{"sbatch", "--wait", "--nodes=1", "--ntasks-per-node=4", "--chdir", dir, "--output=out"}
	status := sbatch.command(t, filepath.Join(dir, "job.sh")).Run()
	output, err := os.ReadFile(filepath.Join(dir, "out"))
	require.NoError(t, errors.Join(status, err), "%s", output)
	require.Contains(t, string(output), "on 4 ranks")
}
