//go:build cgo

package wireup_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

// onFakeLibraries reports whether this process loads the C libraries in testdata. If it does not,
// the test has now run in one that does.
func onFakeLibraries(t *testing.T) bool {
	const mark = "WEFT_TEST_FAKE_LIBRARIES"
	if os.Getenv(mark) != "" {
		return true
	}
	run := func(cmd *exec.Cmd) string {
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		return string(out)
	}
	dir := t.TempDir()
	for _, name := range []string{"libfabric", "libibverbs"} {
		run(exec.CommandContext(t.Context(), "gcc", "-shared", "-fPIC", "-Wl,--version-script=testdata/"+name+".map",
			"-o", filepath.Join(dir, name+".so.1"), "testdata/"+name+".c"))
	}
	again := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=5m")
	again.Env = append(os.Environ(), mark+"=1", "LD_LIBRARY_PATH="+dir)
	require.Contains(t, run(again), "--- PASS: "+t.Name())
	return false
}

// A machine has two NUMA nodes, with CPUs 0 to 1 and 2 to 3.
type machine struct {
	node0, node1 []device
	fabric       string // is what libfabric offers, as "PROVIDER/DOMAIN ...".
	network      string
}

// hosts returns the machine as each of four ranks sees it, one on each CPU.
func (m machine) hosts(t *testing.T) (all []host) {
	devices, numa := slices.Concat(m.node0, m.node1), fstest.MapFS{}
	var verbs []string
	for i, d := range devices {
		class := "cxi"
		if d.driver != "" {
			class, verbs = "infiniband", append(verbs, d.name+"/"+d.layer+"/"+d.gid)
		}
		cpus := map[bool]string{true: "0-1\n", false: "2-3\n"}[i < len(m.node0)]
		numa["class/"+class+"/"+d.name+"/device/local_cpulist"] = &fstest.MapFile{Data: []byte(cpus)}
	}
	t.Setenv("WEFT_TEST_FABRIC", m.fabric)
	t.Setenv("WEFT_TEST_VERBS", strings.Join(verbs, " "))
	for cpu := range 4 {
		all = append(all, host{devices: devices, network: m.network, moreSysfs: numa, cpu: cpu, realLinks: true})
	}
	return all
}

func TestEachRankGetsTheRightDeviceOnEachKindOfMachine(t *testing.T) {
	if !onFakeLibraries(t) {
		return
	}
	cxi := func(n int) device { return device{name: fmt.Sprint("cxi", n)} }
	mlx := func(n int, prefix string) []device {
		return []device{{fmt.Sprint("mlx5_", n), "mlx5_core", active, "InfiniBand", fmt.Sprint(prefix, "::", n+1)}}
	}
	secondEFA := efa
	secondEFA.name = "rdmap32s0"
	for name, c := range map[string]struct {
		machine
		link, devices string
	}{
		"four Slingshot cards, and RoCE to manage them": {machine{
			node0: []device{cxi(0), cxi(1), routedRoCE}, node1: []device{cxi(2), cxi(3)},
			fabric: "verbs;ofi_rxm/mlx5_1 cxi/cxi0 cxi/cxi1 cxi/cxi2 cxi/cxi3",
		}, "fabric:cxi", "cxi0 cxi1 cxi3 cxi2"},
		"EFA": {machine{
			node0: []device{efa}, node1: []device{secondEFA}, fabric: "efa/rdmap16s0-rdm efa/rdmap32s0-rdm",
		}, "fabric:efa", "rdmap16s0-rdm rdmap16s0-rdm rdmap32s0-rdm rdmap32s0-rdm"},
		"Omni-Path": {machine{
			node0: []device{omniPath}, fabric: "verbs;ofi_rxm/hfi1_0 psm2/psm2 opx/hfi1",
		}, "fabric:opx", "hfi1 hfi1 hfi1 hfi1"},
		"two InfiniBand fabrics": {machine{
			node0: mlx(0, "fe80:0:0:1"), node1: mlx(1, "fe80:0:0:2"),
		}, "verbs", "mlx5_0 mlx5_0 mlx5_0 mlx5_0"},
		"two that both have the default prefix": {machine{
			node0: mlx(0, "fe80"), node1: mlx(1, "fe80"),
		}, "verbs", "mlx5_0 mlx5_0 mlx5_0 mlx5_0"},
		"two cards on one fabric": {machine{
			node0: mlx(0, "fe80:0:0:1"), node1: mlx(1, "fe80:0:0:1"),
		}, "verbs", "mlx5_0 mlx5_0 mlx5_1 mlx5_1"},
		"two cards that the user names": {machine{
			node0: slices.Concat(mlx(0, "fe80"), mlx(1, "fe80")), node1: mlx(2, "fe80"), network: "verbs: MLX5_2, mlx5_1",
		}, "verbs", "mlx5_1 mlx5_1 mlx5_2 mlx5_2"},
		"two cards under libfabric": {machine{
			node0: mlx(0, "fe80"), node1: mlx(1, "fe80"), fabric: "verbs;ofi_rxm/mlx5_0 verbs;ofi_rxm/mlx5_1", network: "fabric:verbs",
		}, "fabric:verbs", "mlx5_0 mlx5_0 mlx5_0 mlx5_0"},
		"two that the user names under libfabric": {machine{
			node0: slices.Concat(mlx(0, "fe80"), mlx(1, "fe80")), node1: mlx(2, "fe80"), network: "fabric: Verbs : MLX5_2, mlx5_1",
			fabric: "verbs;ofi_rxm/mlx5_0 verbs;ofi_rxm/mlx5_1 verbs;ofi_rxm/mlx5_1 verbs;ofi_rxm/mlx5_2",
		}, "fabric:verbs", "mlx5_1 mlx5_1 mlx5_2 mlx5_2"},
		"RoCE that is not set up": {machine{node0: []device{unsetRoCE}, fabric: "verbs;ofi_rxm/mlx5_2"}, "tcp", "lo lo lo lo"},
		"no RDMA":                 {machine{}, "tcp", "lo lo lo lo"},
	} {
		t.Run(name, func(t *testing.T) {
			links, devices, log := openDevicesOn(t, "2m", c.hosts(t)...)
			require.Equal(t, slices.Repeat([]string{c.link}, 4), links, log)
			for i := range devices {
				devices[i], _, _ = strings.Cut(devices[i], " ")
			}
			require.Equal(t, c.devices, strings.Join(devices, " "))
		})
	}
}
