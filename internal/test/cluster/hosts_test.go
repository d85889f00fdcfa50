//go:build launchers

package cluster

import (
	"bufio"
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

// hosts are two network namespaces. Each has, in this order:
//
//	docker0  172.17.0.1      a container bridge, the same on both
//	data0    198.51.100.N    a veth pair to the other host
//	admin0   192.0.2.N       another, which the launchers use
type hosts [2]string

var hostsMade atomic.Int32

// newBareHosts returns hosts that have only loopback.
func newBareHosts(t *testing.T) hosts {
	id := hostsMade.Add(1)
	h := hosts{fmt.Sprintf("left%d", id), fmt.Sprintf("right%d", id)}
	for _, host := range h {
		ip(t, "netns add %s", host)
		t.Cleanup(func() { ip(t, "netns delete %s", host) })
		ip(t, "-n %s link set lo up", host)
	}
	return h
}

func newHosts(t *testing.T) hosts {
	h := newBareHosts(t)
	h.addIsolatedBridge(t, "docker0", "172.17.0.1/16")
	h.addVethPair(t, "data0", "198.51.100")
	h.addVethPair(t, "admin0", "192.0.2")
	return h
}

func ip(t *testing.T, format string, args ...any) {
	t.Helper()
	output, err := exec.Command("ip", strings.Fields(fmt.Sprintf(format, args...))...).CombinedOutput()
	require.NoError(t, err, "%s", output)
}

func (h hosts) addVethPair(t *testing.T, name, network string) {
	ip(t, "link add name %s netns %s type veth peer name %[1]s netns %[3]s", name, h[0], h[1])
	for i, host := range h {
		ip(t, "-n %s address add %s.%d/24 dev %s", host, network, i+1, name)
		ip(t, "-n %s link set %s up", host, name)
	}
}

// addIsolatedBridge gives both hosts a live bridge with one address that leads nowhere.
func (h hosts) addIsolatedBridge(t *testing.T, name, address string) {
	for _, host := range h {
		ip(t, "-n %s link add name %s type bridge", host, name)
		ip(t, "-n %s link add name %s-a master %[2]s up type veth peer name %[2]s-b", host, name)
		ip(t, "-n %s link set %s-b up", host, name)
		ip(t, "-n %s address add %s dev %s", host, address, name)
		ip(t, "-n %s link set %s up", host, name)
	}
}

// onFirst runs a launcher on the first host. It is given the substitute for ssh.
func (h hosts) onFirst(t *testing.T, format string) launcher {
	enter, err := filepath.Abs("testdata/enter-host")
	require.NoError(t, err)
	l := launcher{"ip", "netns", "exec", h[0], "unshare", "--uts", "sh", "-c", `hostname "$0" && exec "$@"`, h[0]}
	words := strings.NewReplacer("SSH", enter, "HOSTS", h[0]+":2,"+h[1]+":2")
	for word := range strings.FieldsSeq(format) {
		l = append(l, words.Replace(word))
	}
	return l
}

func (h hosts) hydra(t *testing.T) launcher {
	return h.onFirst(t, "mpiexec.mpich -launcher ssh -launcher-exec SSH -localhost 192.0.2.1 -hosts HOSTS -n 4")
}

// mpirun places the ranks round-robin, where hydra fills the first host first.
func (h hosts) mpirun(t *testing.T) launcher {
	return h.onFirst(t, "mpirun.openmpi --mca plm_rsh_agent SSH --mca oob_tcp_if_include admin0 --host HOSTS --map-by node --bind-to none -n 4")
}

// requireLinks checks that ranks use shm within a host and tcp between.
func requireLinks(t *testing.T, l launcher, hostOf [4]int) { requireLinksBy(t, "tcp\n", l, hostOf) }

// requireLinksBy is requireLinks for a network whose name starts with the given text.
func requireLinksBy(t *testing.T, network string, l launcher, hostOf [4]int) {
	output := l.succeeds(t, scenario.Argv("links")...)
	for from := range hostOf {
		for to := range hostOf {
			link := network
			if hostOf[from] == hostOf[to] {
				link = "shm\n"
			}
			if from != to {
				require.Contains(t, output, fmt.Sprintf("rank %d to %d by %s", from, to, link))
			}
		}
	}
}

func TestNeighboursUseSharedMemoryAndTheRestTheNetwork(t *testing.T) {
	t.Parallel()
	h := newHosts(t)
	requireLinks(t, h.hydra(t), [4]int{0, 0, 1, 1})
	requireLinks(t, h.mpirun(t), [4]int{0, 1, 0, 1})
	requireLinksBy(t, "tls\n", h.hydra(t).with("WEFT_NETWORK=tls"), [4]int{0, 0, 1, 1})
	require.Equal(t, weftRun.succeeds(t, "cg"), h.hydra(t).succeeds(t, "cg-static"))
}

func TestThePointToPointSuitePassesAcrossHosts(t *testing.T) {
	t.Parallel()
	output := newHosts(t).hydra(t).with("WEFT_TEST_LAUNCHED=1").succeeds(t, "suite.test")
	require.Equal(t, 4, strings.Count(output, "PASS\n"), output)
}

func TestChildrenOfARankInheritNoNetwork(t *testing.T) {
	t.Parallel()
	newHosts(t).hydra(t).succeeds(t, scenario.Argv("children")...)
}

func TestAnInterfaceIsChosenByNameOrNetwork(t *testing.T) {
	t.Parallel()
	h := newHosts(t)
	ip(t, "-n %s route add blackhole 198.51.100.2/32", h[0]) // data0 would fail
	for _, choice := range []string{"admin0", "192.0.2.0/24"} {
		requireLinks(t, h.hydra(t).with("WEFT_INTERFACE="+choice), [4]int{0, 0, 1, 1})
	}
	require.Contains(t, h.hydra(t).with("WEFT_INTERFACE=ib7").fails(t, "cg"), "data0")
}

func TestAnUnreachablePeerIsAnErrorThatNamesTheAddress(t *testing.T) {
	t.Parallel()
	h := newHosts(t)
	output := h.hydra(t).with("WEFT_INTERFACE=docker0", "WEFT_PEER_TIMEOUT=2s").fails(t, "cg")
	require.Regexp(t, `172\.17\.0\.1.*WEFT_INTERFACE`, output)

	ip(t, "-n %s address flush dev data0", h[1])
	ip(t, "-n %s address add 198.51.100.2/32 dev data0", h[1]) // no way back
	output = h.hydra(t).with("WEFT_INTERFACE=data0", "WEFT_PEER_TIMEOUT=2s").fails(t, "cg")
	require.Regexp(t, `198\.51\.100\.[12].*WEFT_INTERFACE`, output)
}

func TestRanksThatDisagreeOnTheTransportSayWho(t *testing.T) {
	t.Parallel()
	const differ = `[ $PMI_RANK != 2 ] || export WEFT_TRANSPORT=fabric:sockets; exec cg`
	output := hydra.with("WEFT_TRANSPORT=fabric:tcp").fails(t, "sh", "-c", differ)
	require.Regexp(t, `rank 2\b.*fabric:sockets`, output)
}

func TestSharedMemoryAloneCannotSpanHosts(t *testing.T) {
	t.Parallel()
	require.Regexp(t, `shm.*host`, newHosts(t).hydra(t).with("WEFT_TRANSPORT=shm").fails(t, "cg"))
}

// startAndAwaitRanks starts a job, and returns when each of its ranks has printed a line.
func startAndAwaitRanks(t *testing.T, cmd *exec.Cmd) {
	stdout, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())
	for lines, ready := bufio.NewScanner(stdout), 0; ready < 4; ready++ {
		require.True(t, lines.Scan(), "the job ended early")
	}
}
