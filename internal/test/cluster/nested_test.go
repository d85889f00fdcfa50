//go:build launchers

package cluster

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

// In these tests one launcher runs inside another's job, and passes the outer one's
// variables on to its ranks.

var (
	// These two start their ranks themselves, even inside a Slurm job.
	forkingHydra  = launcher{"mpiexec.mpich", "-launcher", "fork", "-hosts", "127.0.0.1", "-n", "4"}
	forkingMpirun = slices.Concat(launcher{"env", "OMPI_MCA_ras=^slurm", "OMPI_MCA_plm=^slurm"}, mpirun)

	plainSrun = launcher{"srun", "-n", "4"}
)

func TestRanksJoinTheInnerLauncher(t *testing.T) {
	underEach(t, map[string]launcher{
		"mpirun-in-hydra":        slices.Concat(hydra.ranks(1), mpirun),
		"newest-mpirun-in-hydra": slices.Concat(hydra.ranks(1), newestMpirun),
		"mpirun-in-srun-pmi2":    slices.Concat(srunPMI2.ranks(1), forkingMpirun),
		"srun-pmix-in-hydra":     slices.Concat(hydra.ranks(1), srunPMIx),
		"hydra-in-srun-pmix":     slices.Concat(srunPMIx.ranks(1), forkingHydra),
		"hydra-in-mpirun":        slices.Concat(mpirun.ranks(1), hydra),
		"weft-in-mpirun":         slices.Concat(mpirun.ranks(1), weftRun),
		"weft-in-hydra":          slices.Concat(hydra.ranks(1), weftRun),
	}, func(t *testing.T, l launcher) {
		require.Equal(t, 4, strings.Count(l.succeeds(t, scenario.Argv("hello")...), " of 4\n"))
	})
}

func TestEachOuterRankMayLaunchAJobOfOne(t *testing.T) {
	// Concurrent mpiruns race in a shared directory.
	ownDirectory := launcher{"sh", "-c", `TMPDIR=$(mktemp -d) exec "$@"`, "sh"}
	underEach(t, map[string]launcher{
		"mpirun-in-hydra":    slices.Concat(hydra.ranks(2), ownDirectory, mpirun.ranks(1)),
		"mpirun-in-srun":     slices.Concat(plainSrun.ranks(2), ownDirectory, forkingMpirun.ranks(1)),
		"srun-pmix-in-hydra": slices.Concat(forkingHydra.ranks(2), srunPMIx.ranks(1)),
		"weft-in-mpirun":     slices.Concat(mpirun.ranks(2), weftRun.ranks(1)),
	}, func(t *testing.T, l launcher) {
		require.Equal(t, "rank 0 of 1\nrank 0 of 1\n", l.succeeds(t, scenario.Argv("hello")...))
	})
}

func TestRanksThatCannotJoinTheInnerLauncherDoNotJoinTheOuter(t *testing.T) {
	closePMI := launcher{"bash", "-c", `exec "$@" {PMI_FD}>&-`, "bash"}
	for name, c := range map[string]struct {
		launcher
		want string
	}{
		"closed-descriptor": {slices.Concat(mpirun.ranks(1), hydra, closePMI), "leave that descriptor open"},
		"port-in-mpirun":    {slices.Concat(mpirun.ranks(1), hydra, launcher{"-pmi-port"}), "drop mpiexec's -pmi-port"},
		"port-in-srun-pmi2": {slices.Concat(srunPMI2.ranks(1), forkingHydra, launcher{"-pmi-port"}), "drop mpiexec's -pmi-port"},
		"srun-in-mpirun":    {slices.Concat(mpirun.ranks(1), plainSrun), "add --mpi=pmix"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			output := c.fails(t, scenario.Argv("hello")...)
			require.Contains(t, output, c.want)
			require.NotContains(t, output, "rank 0 of 1")
		})
	}
}
