//go:build launchers

package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mpi"
)

const networkProgramVariable = "WEFT_TEST_NETWORK_PROGRAM"

// networkPrograms are what the ranks of these tests run.
var networkPrograms = map[string]func(context.Context, *mpi.Comm) error{
	"hosts":          printHost,
	"late-contact":   contactWhenTold,
	"numbered":       passNumberedMessages,
	"no-descriptors": contactWithNoDescriptors,
}

func init() {
	if program := networkPrograms[os.Getenv(networkProgramVariable)]; program != nil {
		mpi.Main(program)
		os.Exit(0)
	}
}

func networkProgram(t *testing.T, name string) []string {
	self, err := os.Executable()
	require.NoError(t, err)
	return []string{"env", networkProgramVariable + "=" + name, self}
}

// printHost prints how many ranks SplitShared finds, and whether libfabric is loaded.
func printHost(ctx context.Context, world *mpi.Comm) error {
	host, err := world.SplitShared(ctx)
	if err != nil {
		return err
	}
	maps, err := os.ReadFile("/proc/self/maps")
	fmt.Printf("rank %d is one of %d, libfabric %t\n", world.Rank(), host.Size(), strings.Contains(string(maps), "libfabric"))
	return errors.Join(err, world.Barrier(ctx))
}

// contactWhenTold talks to no peer until a file exists.
func contactWhenTold(ctx context.Context, world *mpi.Comm) error {
	fmt.Println("ready")
	for _, err := os.Stat(os.Getenv("SIGNAL_FILE")); err != nil; _, err = os.Stat(os.Getenv("SIGNAL_FILE")) {
		time.Sleep(10 * time.Millisecond)
	}
	return world.Barrier(ctx)
}

func contactWithNoDescriptors(ctx context.Context, world *mpi.Comm) error {
	if world.Rank() != 0 {
		time.Sleep(time.Minute) // the launcher ends this rank
		return nil
	}
	if err := unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{}); err != nil {
		return err
	}
	return world.Ssend(ctx, mpi.Value(new(int64)), 3, 0)
}

// inContainers has the launcher start all ranks on one host, and then moves rank r to the
// network namespace h[in[r]].
func (h hosts) inContainers(l launcher, in [4]int) launcher {
	script := fmt.Sprintf(`ns=$(echo %s %s %s %s | cut -d' ' -f$((PMI_RANK+1))); exec ip netns exec $ns "$@"`, h[in[0]], h[in[1]], h[in[2]], h[in[3]])
	return slices.Concat(l, launcher{"sh", "-c", script, "sh"})
}

func requireHostSizes(t *testing.T, l launcher, sizes [4]int) {
	output := l.succeeds(t, networkProgram(t, "hosts")...)
	for rank, size := range sizes {
		require.Contains(t, output, fmt.Sprintf("rank %d is one of %d,", rank, size))
	}
}

func TestRanksInSeveralNamespacesOfOneHostRun(t *testing.T) {
	t.Parallel()
	h := newHosts(t)
	// Ranks 0 and 1 see no difference in rank 0, nor in the rank after them.
	lastApart := [4]int{0, 0, 0, 1}
	requireLinks(t, h.inContainers(weftRun, lastApart), lastApart)
	requireLinks(t, h.inContainers(hydra, [4]int{0, 1, 0, 1}), [4]int{0, 1, 0, 1})
	for _, env := range [][]string{
		{},
		{"WEFT_INTERFACE=admin0"},
		{"WEFT_NETWORK=tls"},
		{"WEFT_TRANSPORT=fabric"},
		{"WEFT_TRANSPORT=fabric", "WEFT_INTERFACE=admin0"},
	} {
		requireHostSizes(t, h.inContainers(weftRun, lastApart).with(env...), [4]int{3, 3, 3, 1})
	}
	require.Regexp(t, "network namespaces.*use auto", h.inContainers(weftRun, lastApart).with("WEFT_TRANSPORT=shm").fails(t, "cg"))
}

func TestRanksInSeveralNamespacesOfSeveralHostsRun(t *testing.T) {
	t.Parallel()
	h := newHosts(t)
	requireLinks(t, h.inContainers(h.hydra(t), [4]int{0, 0, 0, 1}), [4]int{0, 0, 1, 2})
	requireHostSizes(t, h.inContainers(h.hydra(t), [4]int{0, 1, 0, 1}), [4]int{1, 1, 1, 1})
}

func TestRanksInOneNamespaceLoadNoNetworkLibrary(t *testing.T) {
	t.Parallel()
	output := newHosts(t).inContainers(weftRun, [4]int{}).succeeds(t, networkProgram(t, "hosts")...)
	require.Equal(t, 4, strings.Count(output, "is one of 4, libfabric false"), output)
}

func TestHostsUseTheInterfaceThatJoinsThem(t *testing.T) {
	t.Parallel()
	for name, addresses := range map[string][2]string{
		"private networks": {"203.0.113.1/24", "203.0.113.2/24"},
		"one address":      {"203.0.113.1/24", "203.0.113.1/24"},
	} {
		t.Run(name, func(t *testing.T) {
			h := newBareHosts(t)
			for i, host := range h {
				ip(t, "-n %s link add name nat0 up type veth peer name nat1", host)
				ip(t, "-n %s link set nat1 up", host)
				ip(t, "-n %s address add %s dev nat0", host, addresses[i])
			}
			h.addVethPair(t, "admin0", "192.0.2")
			requireLinks(t, h.hydra(t), [4]int{0, 0, 1, 1})
			requireLinksBy(t, "fabric:", h.hydra(t).with("WEFT_NETWORK=fabric"), [4]int{0, 0, 1, 1})
		})
	}
}

func TestALinkThatIsDownAtFirstContactLosesNoPeer(t *testing.T) {
	t.Parallel()
	h, signal := newHosts(t), t.TempDir()+"/go"
	var stderr strings.Builder
	cmd := h.hydra(t).with("WEFT_INTERFACE=data0", "SIGNAL_FILE="+signal).command(t, networkProgram(t, "late-contact")...)
	cmd.Stderr = &stderr
	startAndAwaitRanks(t, cmd)

	ip(t, "-n %s link set data0 down", h[0])
	require.NoError(t, os.WriteFile(signal, nil, 0o600))
	time.Sleep(time.Second)
	ip(t, "-n %s link set data0 up", h[0])
	require.NoError(t, cmd.Wait(), &stderr)
}

func TestRunningOutOfDescriptorsAdvisesOnlyTheLimit(t *testing.T) {
	t.Parallel()
	output := newHosts(t).hydra(t).fails(t, networkProgram(t, "no-descriptors")...)
	require.Contains(t, output, "ulimit -n")
	require.NotContains(t, output, "WEFT_INTERFACE")
}
