//go:build cgo

package verbs

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ibv"
)

func gid(index int, kind ibv.GIDType, addr string) ibv.GID {
	return ibv.GID{Index: index, Type: kind, Raw: netip.MustParseAddr(addr).As16()}
}

func infiniBand(name string, number int) portInfo {
	return portInfo{
		device: ibv.Device{Name: name, InfiniBand: true},
		limits: ibv.Limits{QueueDepth: 1 << 15, SharedDepth: 1 << 15, Completions: 1 << 22, ReadsIn: 16, ReadsOut: 16},
		number: number,
		port:   ibv.Port{State: "active", Active: true, LID: 7, MTU: 4096, MaxMessage: 1 << 30, Width: 2, Speed: 32},
		gids:   []ibv.GID{gid(0, ibv.InfiniBand, "fe80::7")},
	}
}

// roce returns a port that lists each address twice, as mlx5 does: for v1, then v2.
func roce(name string, addrs ...string) portInfo {
	s := infiniBand(name, 1)
	s.port.Ethernet, s.port.LID, s.port.MTU, s.gids = true, 0, 1024, nil
	for i, addr := range addrs {
		s.gids = append(s.gids, gid(2*i, ibv.RoCEv1, addr), gid(2*i+1, ibv.RoCEv2, addr))
	}
	return s
}

func with(s portInfo, change func(*portInfo)) portInfo {
	change(&s)
	return s
}

func down(s *portInfo)   { s.port.Active, s.port.State = false, "down" }
func faster(s *portInfo) { s.port.Speed = 64 }

var anywhere = Options{GID: -1}

func TestTheBestPortAndGIDAreChosen(t *testing.T) {
	for name, c := range map[string]struct {
		ports     []portInfo
		options   Options
		preferred string
		want      string
	}{
		"RoCE v2 on IPv4":           {[]portInfo{roce("a", "fe80::1", "2001:db8::1", "192.0.2.1")}, anywhere, "", "a port 1 GID 5"},
		"routable before local":     {[]portInfo{roce("a", "fe80::1", "169.254.0.1", "2001:db8::1")}, anywhere, "", "a port 1 GID 5"},
		"local if that is all":      {[]portInfo{roce("a", "fe80::1")}, anywhere, "", "a port 1 GID 1"},
		"InfiniBand before RoCE":    {[]portInfo{with(roce("a", "192.0.2.1"), faster), infiniBand("b", 1)}, anywhere, "", "b port 1 GID 0"},
		"an address before speed":   {[]portInfo{with(roce("a", "fe80::1"), faster), roce("b", "192.0.2.1")}, anywhere, "", "b port 1 GID 1"},
		"the faster":                {[]portInfo{infiniBand("a", 1), with(infiniBand("b", 1), faster)}, anywhere, "", "b port 1 GID 0"},
		"the first of equals":       {[]portInfo{infiniBand("a", 1), infiniBand("b", 1)}, anywhere, "", "a port 1 GID 0"},
		"past a port that is down":  {[]portInfo{with(infiniBand("a", 1), down), infiniBand("a", 2)}, anywhere, "", "a port 2 GID 0"},
		"the interface asked for":   {[]portInfo{infiniBand("a", 1), roce("b", "192.0.2.1", "192.0.2.9")}, anywhere, "192.0.2.9", "b port 1 GID 3"},
		"a device, however typed":   {[]portInfo{infiniBand("a", 1), roce("mlx5_1", "fe80::1")}, Options{Device: " MLX5_1 ", GID: -1}, "", "mlx5_1 port 1 GID 1"},
		"the port asked for":        {[]portInfo{infiniBand("a", 1), infiniBand("a", 2)}, Options{Port: 2, GID: -1}, "", "a port 2 GID 0"},
		"the GID asked for, if old": {[]portInfo{roce("a", "fe80::1", "192.0.2.1")}, Options{GID: 0}, "", "a port 1 GID 0"},
	} {
		t.Run(name, func(t *testing.T) {
			preferred, _ := netip.ParseAddr(c.preferred)
			p, err := choose(c.ports, c.options, []netip.Addr{preferred})
			require.NoError(t, err)
			require.Equal(t, c.want, fmt.Sprintf("%v GID %d", p.portInfo, p.gid.Index))
		})
	}
}

func TestAnInterfaceLeadsToItsInfiniBandPort(t *testing.T) {
	first := with(infiniBand("a", 1), faster)
	second := with(infiniBand("b", 1), func(s *portInfo) { s.gids = []ibv.GID{gid(0, ibv.InfiniBand, "fec0:0:0:2:2:c903:0:9")} })
	for hardware, want := range map[string]string{
		"00:00:10:87:fe:c0:00:00:00:00:00:02:00:02:c9:03:00:00:00:09": "b",
		"00:00:10:87:fe:80:00:00:00:00:00:00:00:02:c9:03:00:00:00:09": "b", // with the default prefix
		"02:c9:03:00:00:09": "a", // Ethernet
	} {
		mac, err := net.ParseMAC(hardware)
		require.NoError(t, err)
		p, err := choose([]portInfo{first, second}, anywhere, []netip.Addr{interfaceIdentity(netip.MustParseAddr("192.0.2.1"), mac)})
		require.NoError(t, err)
		require.Equal(t, want, p.device.Name, hardware)
	}
}

func TestNoUsablePortSaysWhatWasFoundAndWhatToDo(t *testing.T) {
	good := infiniBand("mlx5_0", 1)
	for name, c := range map[string]struct {
		portInfo portInfo
		options  Options
		want     []string
	}{
		"unknown device":  {good, Options{Device: "mlx4_0", GID: -1}, []string{`"mlx4_0"`, "verbs:DEVICE", "mlx5_0 port 1: active"}},
		"unknown port":    {good, Options{Port: 3, GID: -1}, []string{"no port 3", "WEFT_VERBS_PORT", "mlx5_0 port 1"}},
		"unknown GID":     {good, Options{GID: 9}, []string{"no GID 9", "WEFT_VERBS_GID", "GID 0 = fe80::7"}},
		"InfiniBand down": {with(good, down), anywhere, []string{"mlx5_0 port 1: down", "subnet manager"}},
		"set port down":   {with(good, down), Options{Port: 1, GID: -1}, []string{"WEFT_VERBS_PORT", "down"}},
		"RoCE down":       {with(roce("a"), down), anywhere, []string{"a port 1: down", "interface up"}},
		"no GID":          {roce("a"), anywhere, []string{"table is empty", "IP address"}},
		"only RoCE v1":    {with(roce("a", "fe80::1"), func(s *portInfo) { s.gids = s.gids[:1] }), anywhere, []string{"RoCE v1 GID 0", "WEFT_VERBS_GID"}},
		"iWARP":           {with(good, func(s *portInfo) { s.device.InfiniBand = false }), anywhere, []string{"neither", "fabric"}},
		"no shared queue": {with(good, func(s *portInfo) { s.limits.SharedDepth = 0 }), anywhere, []string{"SharedDepth:0", "fabric"}},
		"cannot be asked": {portInfo{device: good.device, err: errors.New("denied")}, Options{Port: 1}, []string{"mlx5_0: denied"}},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := choose([]portInfo{c.portInfo}, c.options, nil)
			for _, want := range c.want {
				require.ErrorContains(t, err, want)
			}
		})
	}
}

func TestAPortIsDescribedInOneLine(t *testing.T) {
	require.Equal(t, "a port 2: active, InfiniBand GID 0 = fe80::7, LID 7, 100 Gb/s, MTU 4096", infiniBand("a", 2).describe(-1))
	require.Equal(t, "b port 1: active, RoCE v2 GID 3 = 192.0.2.1, 100 Gb/s, MTU 1024", roce("b", "fe80::1", "192.0.2.1").describe(-1))
}

func TestTheReceiveQueueGrowsWithTheJobAsFarAsTheDeviceAllows(t *testing.T) {
	limits := infiniBand("a", 1).limits
	for ranks, want := range map[int]int{2: 256, 64: 256, 100: 448, 1 << 24: 1024} {
		require.Equal(t, want, depthFor(ranks, limits), ranks)
		require.Zero(t, want%ibv.Batch, "receives are posted in whole batches")
	}
	limits.SharedDepth = 512
	require.Equal(t, 256, depthFor(1000, limits))
}
