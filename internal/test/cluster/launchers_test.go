//go:build launchers

package cluster

import (
	"context"
	"errors"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

// hangTimeout only guards against hangs.
const hangTimeout = 2 * time.Minute

func TestMain(m *testing.M) {
	scenario.RunIfSelected()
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

	newestHydra  = launcher{"mpiexec.mpich-newest", "-hosts", "127.0.0.1", "-n", "4"}
	newestMpirun = launcher{"mpiexec.openmpi-newest", "--oversubscribe", "--prtemca", "oob_tcp_if_include", "lo", "-n", "4"}

	launchers = map[string]launcher{
		"weft": weftRun, "srun-pmi2": srunPMI2, "srun-pmix": srunPMIx,
		"hydra": hydra, "hydra-newest": newestHydra, "mpirun": mpirun, "mpirun-newest": newestMpirun,
	}
)

// launchersThatEndAFence leaves out Open MPI 4's mpirun, which sometimes crashes or hangs as
// it ends a job whose ranks are in a fence.
func launchersThatEndAFence() map[string]launcher {
	reliable := maps.Clone(launchers)
	delete(reliable, "mpirun")
	return reliable
}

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

// ranks returns l, which must end in a count, with another count of ranks.
func (l launcher) ranks(n int) launcher { return append(slices.Clone(l[:len(l)-1]), strconv.Itoa(n)) }

func (l launcher) command(t *testing.T, program ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), hangTimeout)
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

// fails returns all the output of a job that must fail, and not by hanging. The launcher
// may die of a signal: Open MPI 4's mpirun sometimes crashes as it ends a job in a fence.
func (l launcher) fails(t *testing.T, program ...string) string {
	t.Helper()
	cmd := l.command(t, program...)
	start := time.Now()
	output, err := cmd.CombinedOutput()
	require.ErrorAs(t, err, new(*exec.ExitError), "%s", output)
	require.Less(t, time.Since(start), hangTimeout-time.Second, "the job hung: %s", output)
	return string(output)
}

func TestEveryLauncherGivesTheSameAnswer(t *testing.T) {
	want := weftRun.succeeds(t, "cg")
	require.Contains(t, want, "on 4 ranks")
	underEach(t, launchers, func(t *testing.T, l launcher) { require.Equal(t, want, l.succeeds(t, "cg")) })
}

func TestEveryLauncherStartsAJobOfOne(t *testing.T) {
	underEach(t, launchers, func(t *testing.T, l launcher) {
		require.Equal(t, "rank 0 of 1\n", l.ranks(1).succeeds(t, scenario.Argv("hello")...))
	})
}

// PALS does not say how many ranks it started, so only its PMIx server can.
func TestAJobOfOneMayJoinByPMIxUnderPALS(t *testing.T) {
	t.Parallel()
	l := launcher{"mpiexec.openmpi-newest", "--prtemca", "oob_tcp_if_include", "lo", "-x", "PALS_RANKID=0", "-n", "1"}
	require.Equal(t, "rank 0 of 1\n", l.succeeds(t, scenario.Argv("hello")...))
}

// Hydra writes each of these placements in another form of its process mapping.
func TestHostsAreReadFromTheNewestHydra(t *testing.T) {
	t.Parallel()
	for flags, hostOf := range map[string][4]int{"-ppn 1": {0, 1, 0, 1}, "-ppn 2": {0, 0, 1, 1}, "-ppn 3": {0, 0, 0, 1}} {
		l := strings.Fields("mpiexec.mpich-newest -launcher fork -iface lo -hosts 127.0.0.1,127.0.0.2 -n 4 " + flags)
		requireLinks(t, launcher(l).with("WEFT_INTERFACE=lo"), hostOf)
	}
}

func TestABadSettingOnOneRankEndsTheJobWithItsCause(t *testing.T) {
	// The others would wait for longer than hangTimeout, were the job not ended.
	const script = `[ "${PMI_RANK-$PMIX_RANK}" != 1 ] || export WEFT_CREDIT=lots; exec cg`
	underEach(t, launchersThatEndAFence(), func(t *testing.T, l launcher) {
		require.Regexp(t, `rank 1.*WEFT_CREDIT: "lots" is not a size`, l.with("WEFT_INIT_TIMEOUT=1h").fails(t, "sh", "-c", script))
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
	underEach(t, launchersThatEndAFence(), func(t *testing.T, l launcher) {
		require.NotContains(t, l.with("WEFT_INIT_TIMEOUT=2s").fails(t, scenario.Argv("exit-early")...), "of 4\n")
	})
}

func TestChildrenOfARankLeaveItsJobAlone(t *testing.T) {
	underEach(t, launchers, func(t *testing.T, l launcher) { l.succeeds(t, scenario.Argv("children")...) })
}

func TestALauncherWithNoProtocolIsAnError(t *testing.T) {
	require.Contains(t, launcher{"srun", "-n", "4"}.fails(t, "cg"), "add --mpi=pmix or --mpi=pmi2")
	require.Contains(t, append(slices.Clone(hydra), "-pmi-port").fails(t, "cg"), "drop mpiexec's -pmi-port")
	require.Contains(t, launcher{"srun", "-n", "1"}.succeeds(t, "cg"), "on 1 ranks")
	require.Contains(t, launcher{"srun", "--mpi=cray_shasta", "-n", "1"}.succeeds(t, "cg"), "on 1 ranks")
	require.Contains(t, launcher{"salloc", "-n", "4"}.succeeds(t, "cg"), "on 1 ranks")
	require.Equal(t, 4, strings.Count(launcher{"srun", "-n", "4", "weft", "run", "-n", "1"}.succeeds(t, "cg"), "on 1 ranks"))
}

func TestARankThatLostSomeVariablesIsNeverAJobOfOne(t *testing.T) {
	underEach(t, launchers, func(t *testing.T, l launcher) {
		for _, names := range []string{"PMI_FD PMIX_NAMESPACE", "PMI_FD ${!PMIX_SERVER_URI@}"} {
			output := l.ranks(2).fails(t, "bash", "-c", "unset "+names+"; exec cg")
			require.Regexp(t, "weft: .*PMI", output)
			require.NotContains(t, output, "on 1 ranks")
		}
	})
}

func TestAProgramInABatchScriptIsAJobOfOne(t *testing.T) {
	t.Parallel()
	out := filepath.Join(t.TempDir(), "out")
	status := launcher{"sbatch", "--wait", "-n", "4", "--output", out}.command(t, "--wrap", "cg").Run()
	output, err := os.ReadFile(out)
	require.NoError(t, errors.Join(status, err), "%s", output)
	require.Contains(t, string(output), "on 1 ranks")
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
