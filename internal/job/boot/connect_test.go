package boot

import (
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"
)

// freshProcess makes this process one that has joined no job, with only the given
// launcher variables.
func freshProcess(t *testing.T, env ...string) {
	process.joined = false
	names := append([]string{envJoined, "FLUX_URI"}, protocolVariables...)
	for _, l := range launchers {
		names = slices.Concat(names, []string{l.rank, l.size}, l.otherSizes, l.job)
	}
	for _, name := range names {
		if name != "" {
			t.Setenv(name, "")
		}
	}
	setenv(t, env...)
}

func setenv(t *testing.T, env ...string) {
	for _, entry := range env {
		name, value, _ := strings.Cut(entry, "=")
		t.Setenv(name, value)
	}
}

// ranksWithNoProtocol maps what a launcher leaves in the environment to the cure.
var ranksWithNoProtocol = map[string]string{
	"SLURM_STEP_ID=0 SLURM_STEP_NUM_TASKS=4":        "add --mpi=pmix or --mpi=pmi2",
	"SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_NTASKS=4": "add --mpi=pmix or --mpi=pmi2",
	"SLURM_PROCID=3": "add --mpi=pmix or --mpi=pmi2",
	"SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=2 PALS_RANKID=0": "add --mpi=pmix or --mpi=pmi2",
	"SLURM_PROCID=0 SLURM_NTASKS=1 PALS_RANKID=0":         "--pmi=pmix",
	"PALS_RANKID=0":                                         "--pmi=pmix",
	"PALS_RANKID=1 PMI_RANK=1 PMI_SIZE=2":                   "--pmi=pmix",
	"ALPS_APP_PE=0":                                         "--pmi=pmix",
	"PMI_PORT=localhost:1 PMI_ID=0 MPI_LOCALRANKID=0":       "-pmi-port",
	"PMI_SIZE=2":                                            "keep PMI_FD",
	"PMI_RANK=0":                                            "keep PMI_FD",
	"PMI_RANK=1 PMI_SIZE=1":                                 "keep PMI_FD",
	"PMI_RANK=0 PMI_SIZE=many":                              "keep PMI_FD",
	"MPI_LOCALRANKID=0 MPI_LOCALNRANKS=1":                   "keep PMI_FD",
	"OMPI_COMM_WORLD_SIZE=3":                                "start with PMIX_",
	"OMPI_COMM_WORLD_RANK=0":                                "start with PMIX_",
	"PMIX_RANK=0":                                           "start with PMIX_",
	"FLUX_URI=local:// FLUX_TASK_RANK=0 FLUX_JOB_SIZE=2":    "-o pmi=simple",
	"JSM_NAMESPACE_RANK=0 JSM_NAMESPACE_SIZE=2":             "jsrun's PMIx",
	"MV2_COMM_WORLD_RANK=0 MV2_COMM_WORLD_SIZE=2":           "mpiexec.hydra",
	"MPIRUN_RANK=1 MPIRUN_NPROCS=2 PMI_PORT=localhost:1234": "mpiexec.hydra",
}

func TestARankWithNoProtocolIsNeverAJobOfOne(t *testing.T) {
	for env, cure := range ranksWithNoProtocol {
		freshProcess(t, strings.Fields(env)...)
		_, err := Connect(t.Context())
		require.ErrorContains(t, err, "neither PMI-1 (PMI_FD) nor PMIx", env)
		require.ErrorContains(t, err, cure, env)
	}
}

func TestAProcessThatIsNoRankOfSeveralIsAJobOfOne(t *testing.T) {
	for _, env := range []string{
		"",
		"SLURM_NTASKS=4",                // salloc
		"SLURM_NTASKS=4 SLURM_PROCID=0", // sbatch
		"SLURM_NTASKS=4 SLURM_PROCID=0 SLURM_STEP_ID=4294967290", // salloc's interactive step
		"SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=1 PALS_RANKID=0",
		"FLUX_URI=local:// PALS_RANKID=0", // flux batch on a Cray
		"FLUX_URI=local:// FLUX_TASK_RANK=0 FLUX_JOB_SIZE=1 PALS_RANKID=0",
		"PALS_RANKID=0 PMI_RANK=0 PMI_SIZE=1",
		"PMIX_RANK=0 OMPI_COMM_WORLD_RANK=0 OMPI_COMM_WORLD_SIZE=1",
	} {
		t.Run(env, func(t *testing.T) {
			freshProcess(t, strings.Fields(env)...)
			require.Equal(t, 1, connect(t).Size())
			require.Equal(t, 1, connect(t).Size())
		})
	}
}

func TestAChildOfARankIsAJobOfOne(t *testing.T) {
	for env := range ranksWithNoProtocol {
		t.Run(env, func(t *testing.T) {
			launcher := startLauncher(t, nil)
			setenv(t, strings.Fields(env+" PMI_RANK=1 PMI_SIZE=4 PMIX_NAMESPACE=outer")...)
			require.Equal(t, 4, connect(t).Size())
			flags, err := unix.FcntlInt(uintptr(launcher.fd), unix.F_GETFD, 0)
			require.NoError(t, err)
			require.Equal(t, unix.FD_CLOEXEC, flags)

			process.joined = false // a child has only the environment
			require.Equal(t, 1, connect(t).Size())
		})
	}
}

func TestARankThatARankLaunchesIsNotTakenForItsChild(t *testing.T) {
	for next, cure := range map[string]string{"SLURM_STEP_ID=8": "--mpi=pmix", "PALS_APID=b": "--pmi=pmix", "PMIX_RANK=1": "PMIX_"} {
		startLauncher(t, nil)
		setenv(t, "SLURM_STEP_ID=7", "SLURM_STEP_NUM_TASKS=4", "PALS_APID=a", "PALS_RANKID=1", "PMIX_RANK=1")
		require.NoError(t, connect(t).Close())
		require.Equal(t, "1", os.Getenv("PALS_RANKID"), "the program may read it")

		process.joined = false
		setenv(t, next)
		_, err := Connect(t.Context())
		require.ErrorContains(t, err, cure)
	}
}

func TestAProcessJoinsOnce(t *testing.T) {
	startLauncher(t, nil)
	require.NoError(t, connect(t).Close())
	_, err := Connect(t.Context())
	require.ErrorContains(t, err, "only once")
}

func TestABrokenOfferOfPMIIsAnError(t *testing.T) {
	for env, want := range map[string]string{
		"PMI_FD=999 PMI_RANK=2 PMI_SIZE=2":                     "name no rank",
		"PMI_FD=999":                                           "name no rank",
		"PMI_FD=999 PMI_RANK=0 PMI_SIZE=2":                     "leave that descriptor open",
		"PMI_FD=x PMI_RANK=0 PMI_SIZE=2":                       "is not a descriptor",
		"PMI_RANK=0 PMI_SIZE=2 PMI_FD=" + programsOwnSocket(t): "this program opened",
	} {
		freshProcess(t, strings.Fields(env)...)
		_, err := Connect(t.Context())
		require.ErrorContains(t, err, want)
	}
}

// programsOwnSocket returns the number of a connected socket like those of package net.
func programsOwnSocket(t *testing.T) string {
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	require.NoError(t, err)
	t.Cleanup(func() {
		unix.Close(fds[0])
		unix.Close(fds[1])
	})
	return strconv.Itoa(fds[0])
}

func TestAStalePMIDescriptorYieldsToPMIx(t *testing.T) {
	file, err := os.Open(os.DevNull)
	require.NoError(t, err)
	defer file.Close()
	for _, fd := range []string{"999", "x", strconv.Itoa(int(file.Fd())), programsOwnSocket(t)} {
		freshProcess(t, "PMIX_NAMESPACE=inner", "PMI_FD="+fd, "PMI_RANK=0", "PMI_SIZE=1")
		require.Equal(t, "inner", Namespace(), "PMI_FD=%s", fd)
	}
}

func TestAnOpenPMIDescriptorComesBeforePMIx(t *testing.T) {
	startLauncher(t, nil)
	t.Setenv(envNamespace, "outer")
	require.Empty(t, Namespace())
	require.Equal(t, 4, connect(t).Size())
	require.Empty(t, Namespace())
}

func TestTheNamespaceOutlivesItsVariable(t *testing.T) {
	freshProcess(t, "PMIX_NAMESPACE=job.7")
	process.joined, process.namespace = true, Namespace()
	hideFromChildren()
	require.Empty(t, os.Getenv(envNamespace))
	require.Equal(t, "job.7", Namespace())
}

func TestAncestorsShowWhichVariableWasSetFirst(t *testing.T) {
	if os.Getenv("TEST_INNER") != "" {
		require.True(t, setBefore("TEST_OUTER", "TEST_INNER"))
		require.False(t, setBefore("TEST_INNER", "TEST_OUTER"))
		require.False(t, setBefore("TEST_OUTER", "TEST_ALSO_OUTER"))
		return
	}
	// The first shell stands for the inner launcher, and the second for a wrapper.
	cmd := exec.Command("sh", "-c", `TEST_INNER=1 sh -c '"$@"; exit' sh "$@"; exit`, "sh", os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), "TEST_OUTER=1", "TEST_ALSO_OUTER=1")
	output, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", output)
	require.Contains(t, string(output), "--- PASS")
}
