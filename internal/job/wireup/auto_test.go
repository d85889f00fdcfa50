package wireup_test

import (
	"bytes"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/job/local"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/internal/link/nic"
	"github.com/weft-hpc/weft/mtl"
)

// A device is an RDMA device with one port, as sysfs shows it.
type device struct{ name, driver, state, layer, gid string }

const (
	active    = "4: ACTIVE"
	linkLocal = "fe80:0000:0000:0000:0202:c9ff:fe00:0001"
)

var (
	infiniBand = device{"mlx5_0", "mlx5_core", active, "InfiniBand", linkLocal}
	routedRoCE = device{"mlx5_1", "mlx5_core", active, "Ethernet", "0000:0000:0000:0000:0000:ffff:c000:0201"}
	unsetRoCE  = device{"mlx5_2", "mlx5_core", active, "Ethernet", linkLocal}
	unplugged  = device{"mlx5_3", "mlx5_core", "1: DOWN", "InfiniBand", linkLocal}
	efa        = device{"rdmap16s0", "efa", active, "Unknown", linkLocal}
	omniPath   = device{"hfi1_0", "hfi1", active, "InfiniBand", linkLocal}
	slingshot  = device{name: "cxi0"}
)

// A host is a pretended one. Its links all open but for those named in missing, and are tcp underneath.
type host struct {
	devices []device
	missing string
	silent  bool // No packet reaches it by RDMA.
	network string

	moreSysfs fstest.MapFS
	cpu       int  // is both the rank's CPU and its place among the host's ranks.
	realLinks bool // Each link is first opened for real, to learn its name and its device.
}

func (h host) sysfs() fstest.MapFS {
	sysfs := fstest.MapFS{}
	maps.Copy(sysfs, h.moreSysfs)
	for _, d := range h.devices {
		if d.driver == "" {
			sysfs["class/cxi/"+d.name+"/dev"] = &fstest.MapFile{}
			continue
		}
		for file, text := range map[string]string{
			"device/uevent": "DRIVER=" + d.driver + "\nPCI_CLASS=20700", "ports/1/state": d.state, "ports/1/link_layer": d.layer,
			"ports/1/gids/0": d.gid, "ports/1/gids/1": strings.Repeat("0000:", 7) + "0000",
		} {
			sysfs["class/infiniband/"+d.name+"/"+file] = &fstest.MapFile{Data: []byte(text + "\n")}
		}
	}
	return sysfs
}

type pretendedLink struct {
	mtl.Link
	name, device string
	silent       bool
}

func (l pretendedLink) Device() string { return l.device }

func (l pretendedLink) Name() string { return l.name }

func (l pretendedLink) Start(sink mtl.Sink) {
	if l.silent {
		sink = silentSink{sink}
	}
	l.Link.Start(sink)
}

type silentSink struct{ mtl.Sink }

func (silentSink) Packet(mtl.Peer, []byte) {}

func (h host) openLink(name string, asked, tcp wireup.OpenLink) (mtl.Link, error) {
	if slices.Contains(strings.Fields(h.missing), name) {
		return nil, errors.New(name + " is missing")
	}
	device := ""
	if h.realLinks {
		link, err := asked()
		if err != nil {
			return nil, err
		}
		name, device = link.Name(), link.(interface{ Device() string }).Device()
		if err := link.Close(); err != nil {
			return nil, err
		}
	}
	link, err := tcp()
	return pretendedLink{link, name, device, h.silent && name != "tcp"}, err
}

// openOn opens a rank on each host. It returns the ranks' transports, or their errors, and all
// that they logged. The first rank gives a trial up after timeout.
func openOn(t *testing.T, timeout string, hosts ...host) (names []string, log string) {
	names, _, log = openDevicesOn(t, timeout, hosts...)
	return names, log
}

func openDevicesOn(t *testing.T, timeout string, hosts ...host) (names, devices []string, log string) {
	job := local.NewJob(len(hosts))
	job.Host = func(rank int) int { return rank }
	names, devices = make([]string, len(hosts)), make([]string, len(hosts))
	var logged bytes.Buffer
	logger := slog.New(slog.NewTextHandler(&logged, nil))
	var opening sync.WaitGroup
	for rank, h := range hosts {
		s, err := settings.Load([]settings.Override{
			{Name: "network", Value: h.network}, {Name: "interface", Value: "127.0.0.1"}, {Name: "peer_timeout", Value: timeout},
		})
		require.NoError(t, err)
		timeout = "2m"
		r := wireup.Request{Boot: job.Launch(rank).Boot, Settings: s, SharedProcess: true, Log: logger}
		opening.Go(func() {
			at := nic.Placement{Sysfs: h.sysfs(), CPUs: []int{h.cpu}, LocalRank: h.cpu}
			opened, err := wireup.OpenPretending(t.Context(), r, at, h.openLink)
			if names[rank], devices[rank] = opened.Name, opened.Device; err != nil {
				names[rank] = err.Error()
				return
			}
			t.Cleanup(func() { assert.NoError(t, opened.Transport.Close()) })
		})
	}
	opening.Wait()
	return names, devices, logged.String()
}

func TestAutoChoosesTheNetworkThatTheMachineWasBuiltRound(t *testing.T) {
	for name, c := range map[string]struct {
		host
		want, warning string
	}{
		"Slingshot, with RoCE to manage it": {host{devices: []device{routedRoCE, slingshot}}, "fabric:cxi", ""},
		"EFA":                               {host{devices: []device{efa, routedRoCE}}, "fabric:efa", ""},
		"Omni-Path":                         {host{devices: []device{omniPath}}, "fabric:opx", ""},
		"Omni-Path, with an old libfabric":  {host{devices: []device{omniPath}, missing: "fabric:opx"}, "fabric:psm2", ""},
		"Omni-Path, with no libfabric":      {host{devices: []device{omniPath}, missing: "fabric:opx fabric:psm2"}, "verbs", ""},
		"InfiniBand":                        {host{devices: []device{unplugged, infiniBand}}, "verbs", ""},
		"routed RoCE":                       {host{devices: []device{unsetRoCE, routedRoCE}}, "verbs", ""},
		"a card that verbs refuses":         {host{devices: []device{routedRoCE}, missing: "verbs"}, "fabric:verbs", ""},
		"RoCE that is not set up":           {host{devices: []device{unsetRoCE, unplugged}}, "tcp", "no port is active with an address"},
		"EFA, with no libfabric":            {host{devices: []device{efa}, missing: "fabric:efa"}, "tcp", "fabric:efa is missing"},
		"no RDMA":                           {host{}, "tcp", ""},
	} {
		t.Run(name, func(t *testing.T) {
			names, log := openOn(t, "2m", slices.Repeat([]host{c.host}, 4)...)
			require.Equal(t, slices.Repeat([]string{c.want}, 4), names)
			require.Contains(t, log, c.warning)
			require.Equal(t, min(len(c.warning), 1), strings.Count(log, "\n"), log)
		})
	}
}

func TestOneHostThatCannotJoinBringsAllToTCP(t *testing.T) {
	const size = 6
	for name, odd := range map[string]host{
		"no device":       {},
		"another network": {devices: []device{efa}},
		"no packets":      {devices: []device{infiniBand}, silent: true},
	} {
		for place := range size {
			t.Run(fmt.Sprint(name, " at rank ", place), func(t *testing.T) {
				t.Parallel()
				hosts, timeout := slices.Repeat([]host{{devices: []device{infiniBand}}}, size), "1h"
				if hosts[place] = odd; odd.silent {
					timeout = "1s"
				}
				names, log := openOn(t, timeout, hosts...)
				require.Equal(t, slices.Repeat([]string{"tcp"}, size), names)
				require.Equal(t, len(hosts[0].devices), strings.Count(log, "does not join all ranks"), log)
			})
		}
	}
}

func TestANetworkThatIsNamedIsNeverReplaced(t *testing.T) {
	names, _ := openOn(t, "2m", slices.Repeat([]host{{devices: []device{infiniBand}, network: "verbs", missing: "verbs"}}, 2)...)
	require.Equal(t, []string{"verbs is missing", "verbs is missing"}, names)

	names, _ = openOn(t, "2m", host{devices: []device{infiniBand}, network: "verbs"}, host{devices: []device{infiniBand}})
	for _, failure := range names {
		require.Contains(t, failure, "the same WEFT_NETWORK")
	}
}
