//go:build launchers

package cluster

import (
	"bufio"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

// launchersThatSpawn leaves out Slurm's PMIx, which refuses. Slurm starts children in the
// allocation of their parents, so their steps must be allowed to overlap.
func launchersThatSpawn() map[string]launcher {
	able := maps.Clone(launchers)
	delete(able, "srun-pmix")
	able["srun-pmi2"] = launcher{"env", "SLURM_OVERLAP=1", "salloc", "--quiet", "-n", "4", "srun", "--mpi=pmi2", "-n", "4"}
	return able
}

func sortedLines(output string) []string {
	return slices.Sorted(strings.SplitSeq(strings.TrimSpace(output), "\n"))
}

func TestEveryLauncherSpawns(t *testing.T) {
	underEach(t, launchersThatSpawn(), func(t *testing.T, l launcher) {
		require.Equal(t, scenario.Spawned(2), sortedLines(l.ranks(2).succeeds(t, scenario.Argv("spawn")...)))
	})
}

func TestTextForASpawnedRankArrivesOrIsRefused(t *testing.T) {
	reliable := launchersThatSpawn()
	delete(reliable, "mpirun") // Under Open MPI 4's, a child that is spawned after another has ended sometimes hangs in PMIx_Init.
	underEach(t, reliable, func(t *testing.T, l launcher) {
		for _, args := range [][]string{{t.TempDir()}, {t.TempDir(), "two"}} {
			results := strings.Fields(l.ranks(1).succeeds(t, append(scenario.Argv("spawn-text"), args...)...))
			require.Len(t, results, len(scenario.AwkwardTexts))
			require.Equal(t, []string{"arrived", "arrived", "arrived"}, results[:3])
			if strings.Contains(t.Name(), "mpirun") || strings.HasSuffix(t.Name(), "weft") {
				require.NotContains(t, results, "refused")
				return // These treat one command as they do several.
			}
		}
	})
}

func TestAMissingProgramOrDirectoryEndsNoLaunchersJob(t *testing.T) {
	underEach(t, launchersThatSpawn(), func(t *testing.T, l launcher) {
		output := l.ranks(2).succeeds(t, append(scenario.Argv("spawn-bad"), "program", "wdir")...)
		require.Equal(t, 4, strings.Count(output, "no such file"), output)
		require.Equal(t, 3, strings.Count(output, "world of"), output)
	})
}

func TestAnAbortEndsParentsAndChildren(t *testing.T) {
	underEach(t, launchersThatSpawn(), func(t *testing.T, l launcher) {
		for _, culprit := range []string{"child", "parent"} {
			require.Contains(t, l.ranks(2).fails(t, append(scenario.Argv("spawn-other"), "abort", culprit)...), scenario.ErrPlanned.Error())
		}
	})
}

func TestALauncherThatRefusesToSpawnGivesAnError(t *testing.T) {
	t.Parallel()
	output := srunPMIx.ranks(2).succeeds(t, append(scenario.Argv("spawn-bad"), "good", "only")...)
	require.Equal(t, 2, strings.Count(output, "the launcher did not start the ranks"), output)
}

func TestJobsOnTwoHostsConnect(t *testing.T) {
	t.Parallel()
	h := newHosts(t)
	on := func(host string, env ...string) launcher {
		return launcher{"ip", "netns", "exec", host, "weft", "run", "-n", "2"}.with(env...)
	}
	for _, network := range []string{"tcp", "tls", "fabric:tcp"} {
		server := on(h[0], "WEFT_NETWORK="+network).command(t, scenario.Argv("accept")...)
		output, err := server.StdoutPipe()
		require.NoError(t, err)
		require.NoError(t, server.Start())
		lines := bufio.NewScanner(output)
		require.True(t, lines.Scan())
		client := on(h[1], "WEFT_NETWORK="+network, "PORT_NAME="+lines.Text()).succeeds(t, scenario.Argv("connect")...)
		for _, line := range []string{"rank 3 to 0 by " + network, "rank 3 to 2 by shm", "3 of 4 []: world of 2, sum 6"} {
			require.Contains(t, client, line+"\n")
		}
		for lines.Scan() {
			require.Regexp(t, "sum 6$|by shm$|by "+network+"$", lines.Text())
		}
		require.NoError(t, server.Wait())
	}
}

func TestRanksOnTwoHostsSpawn(t *testing.T) {
	h := newHosts(t)
	underEach(t, map[string]launcher{"hydra": h.hydra(t)}, func(t *testing.T, l launcher) {
		require.Equal(t, scenario.Spawned(4), sortedLines(l.succeeds(t, scenario.Argv("spawn")...)))
	})
}
