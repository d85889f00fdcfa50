//go:build launchers

package cluster

import (
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

// lenient has the launchers with the flags that the manual names for a job that keeps going.
var lenient = map[string]launcher{
	"weft":          append(slices.Clone(weftRun), "--keep-going"),
	"srun-pmi2":     append(slices.Clone(srunPMI2), "--kill-on-bad-exit=0"),
	"srun-pmix":     append(slices.Clone(srunPMIx), "--kill-on-bad-exit=0"),
	"hydra":         slices.Concat(hydra, sparingHydra),
	"hydra-newest":  slices.Concat(newestHydra, sparingHydra),
	"mpirun":        append(slices.Clone(mpirun), "--enable-recovery"),
	"mpirun-newest": append(slices.Clone(newestMpirun), "--with-ft", "ulfm"),
}

// Even with its flag, Hydra ends the job when a process that it has started fails. The shell hides that.
var sparingHydra = launcher{"-disable-auto-cleanup", "sh", "-c", `trap : USR1; "$@"; true`, "sh"}

// The status is left alone, as some launchers give that of a rank that has died.
func TestSurvivorsGoOnUnderALenientLauncher(t *testing.T) {
	underEach(t, lenient, func(t *testing.T, l launcher) {
		output, err := l.with("WEFT_KEEP_GOING=1").command(t, scenario.Argv("outlive-two")...).CombinedOutput()
		require.Equal(t, 2, strings.Count(string(output), "the survivors are [1 3]\n"), "%v: %s", err, output)
	})
}

// Open MPI 5 is left out. With its flag, its mpirun sometimes goes on running after an abort has ended every rank.
func TestAbortEndsAJobUnderALenientLauncher(t *testing.T) {
	reliable := maps.Clone(lenient)
	delete(reliable, "mpirun-newest")
	underEach(t, reliable, func(t *testing.T, l launcher) {
		start := time.Now()
		output, _ := l.with("WEFT_KEEP_GOING=1").command(t, scenario.Argv("abort-asleep")...).CombinedOutput() // Open MPI 4 exits with 0.
		require.Less(t, time.Since(start), hangTimeout-time.Second, "the job hung: %s", output)
		require.Contains(t, string(output), scenario.ErrPlanned.Error())
	})
}
