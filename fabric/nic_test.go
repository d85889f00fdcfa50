//go:build cgo

package fabric

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/internal/link/nic"
)

func TestRanksAreSpreadOverTheNearestCards(t *testing.T) {
	sysfs := fstest.MapFS{}
	for device, cpus := range map[string]string{
		"cxi/cxi0": "0-3,8-11", "cxi/cxi1": "0-3,8-11", "cxi/cxi2": "4-7,12", "cxi/cxi3": "4-7,12",
		"infiniband/rdmap16s0": "0-3", "infiniband/rdmap32s0": "4-7,1024-2047",
	} {
		sysfs["class/"+device+"/device/local_cpulist"] = &fstest.MapFile{Data: []byte(cpus + "\n")}
	}
	const slingshot = "cxi0 cxi0 cxi1 cxi1 cxi2 cxi2 cxi3 cxi3" // A provider may list a card more than once.
	for name, c := range map[string]struct {
		provider, domains string
		cpus              [][]int // of each rank
		want              string
	}{
		"not bound":          {"cxi", slingshot, [][]int{{0, 4}, {0, 4}, {0, 4}, {0, 4}}, "cxi0 cxi1 cxi2 cxi3"},
		"bound in blocks":    {"cxi", slingshot, [][]int{{0}, {11}, {4}, {12}}, "cxi0 cxi1 cxi3 cxi2"},
		"bound in turn":      {"cxi", slingshot, [][]int{{0}, {4}, {2}, {6}}, "cxi0 cxi3 cxi1 cxi2"},
		"far from all":       {"cxi", slingshot, [][]int{{13}, {14}}, "cxi0 cxi1"},
		"unknown to sysfs":   {"cxi", "cxi8 cxi9", [][]int{{0}, {1}}, "cxi8 cxi9"},
		"EFA":                {"efa", "rdmap16s0-rdm rdmap32s0-rdm", [][]int{{5}, {1}}, "rdmap32s0-rdm rdmap16s0-rdm"},
		"past 1024 CPUs":     {"efa", "rdmap16s0-rdm rdmap32s0-rdm", [][]int{{1500}}, "rdmap32s0-rdm"},
		"maybe two networks": {"verbs", "mlx5_0 mlx5_1", [][]int{{0}, {4}}, "mlx5_0 mlx5_0"},
	} {
		var infos []ofi.Info
		for domain := range strings.FieldsSeq(c.domains) {
			infos = append(infos, ofi.Info{Domain: domain})
		}
		var got []string
		for rank, cpus := range c.cpus {
			p := nic.Placement{Sysfs: sysfs, CPUs: cpus, LocalRank: rank}
			got = append(got, chooseNIC(p, c.provider, infos, false).Domain)
		}
		require.Equal(t, c.want, strings.Join(got, " "), name)
	}
}

func TestADeviceThatCannotBeHadIsRefusedWithTheChoices(t *testing.T) {
	choose := func(name, devices string) error {
		infos := []ofi.Info{{Provider: name, Domain: "rdmap0-rdm"}, {Provider: name, Domain: "rdmap1-rdm"}}
		_, err := provider{ofi.Query{Provider: name}}.choose(infos, mesh.Interface{}, Options{Device: devices})
		return err
	}
	require.NoError(t, choose("efa", "rdmap0, RDMAP1-rdm"))
	require.ErrorContains(t, choose("efa", "rdmap0,rdmap7"), `"rdmap7"; the choices here are: rdmap0, rdmap1`)
	require.ErrorContains(t, choose("tcp", "eth0"), "WEFT_INTERFACE")
}
