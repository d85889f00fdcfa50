package mesh

import (
	"net/netip"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/mtl"
)

func host() []Interface {
	at := netip.MustParseAddr
	return []Interface{
		loopback,
		{Name: "docker0", Addr: at("172.17.0.1"), bridge: true},
		{Name: "br-4f2a", Addr: at("172.18.0.1"), bridge: true},
		{Name: "unplugged", Addr: at("10.9.0.5"), noCarrier: true},
		{Name: "br0", Addr: at("192.168.1.5"), bridge: true},
		{Name: "idrac", Addr: at("169.254.1.2")},
		{Name: "eth6", Addr: at("fd00::5")},
		{Name: "eth0", Addr: at("10.1.0.5")},
		{Name: "ib0", Addr: at("10.2.0.5")},
	}
}

func TestInterfacesAreOrderedByTheSettingOrByTheirKind(t *testing.T) {
	for setting, want := range map[string][]string{
		"":                       {"eth0", "ib0", "eth6", "idrac", "br0", "unplugged"},
		" , ":                    {"eth0", "ib0", "eth6", "idrac", "br0", "unplugged"},
		"ib0":                    {"ib0"},
		" IB0 , eth0 ":           {"ib0", "eth0"},
		"ib7 ib0,ib0":            {"ib0"},
		"10.2.0.0/16,10.0.0.0/8": {"ib0", "eth0", "unplugged"},
		"10.2.3.4/16":            {"ib0"},
		"10.1.0.5":               {"eth0"},
		"FD00::/8":               {"eth6"},
		"docker0":                {"docker0"},
	} {
		chosen, err := choose(host(), setting, netip.Addr{}, false)
		require.NoError(t, err, setting)
		require.Equal(t, want, namesOf(chosen), setting)

		chosen, err = choose(host(), setting, netip.Addr{}, true)
		require.NoError(t, err, setting)
		require.Equal(t, []Interface{loopback}, chosen, "a job on one host")
	}
}

func namesOf(interfaces []Interface) (names []string) {
	for _, i := range interfaces {
		names = append(names, i.Name)
	}
	return names
}

func TestAnAddressThatIsKnownToWorkComesFirst(t *testing.T) {
	for _, c := range []struct {
		all            []Interface
		setting, known string
		want           []string
	}{
		{host()[6:], "", "fd00::5", []string{"eth6", "eth0", "ib0"}},
		{host()[6:], "", "10.7.7.7", []string{"eth0", "ib0", "eth6"}},
		{host()[6:], "eth0", "10.2.0.5", []string{"eth0"}},
		{host()[:4], "", "172.17.0.1", []string{"docker0", "unplugged"}},
		{host()[:4], "", "127.0.0.1", []string{"unplugged"}},
		{host()[:3], "", "127.0.0.1", []string{"lo"}},
	} {
		chosen, err := choose(c.all, c.setting, netip.MustParseAddr(c.known), false)
		require.NoError(t, err, c)
		require.Equal(t, c.want, namesOf(chosen), c)
	}
}

func TestABadChoiceOfInterfaceSaysWhatThereIs(t *testing.T) {
	for _, oneHost := range []bool{false, true} {
		_, err := choose(host(), "ib7, 10.8.0.0/16", netip.Addr{}, oneHost)
		require.ErrorIs(t, err, errs.ErrInvalid)
		require.ErrorContains(t, err, "ib0 (10.2.0.5)")
		_, err = choose(host(), "eth0,10.1.0.0/33", netip.Addr{}, oneHost)
		require.ErrorContains(t, err, `"10.1.0.0/33" is not a CIDR`)
	}
	_, err := choose(host()[:3], "", netip.Addr{}, false)
	require.ErrorContains(t, err, "WEFT_INTERFACE")
	require.ErrorContains(t, err, "docker0")
	_, err = choose(host()[1:], "", netip.Addr{}, true)
	require.ErrorContains(t, err, "loopback is down")
}

func TestThisHostHasLoopback(t *testing.T) {
	chosen, err := interfacesFor(mtl.Config{Size: 2, Neighbors: 2}, "", netip.Addr{})
	require.NoError(t, err)
	require.Len(t, chosen, 1)
	require.Equal(t, loopback.String(), chosen[0].String())
	require.Equal(t, netip.MustParsePrefix("127.0.0.0/8"), chosen[0].subnet)
}

func FuzzInterfaceSetting(f *testing.F) {
	for _, seed := range []string{"", "eth0, 10.0.0.0/8", "/", "::/0", "fe80::1%eth0"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, setting string) {
		chosen, err := choose(host(), setting, netip.Addr{}, false)
		require.Equal(t, err == nil, len(chosen) > 0)
		for _, i := range chosen {
			require.True(t, slices.Contains(host(), i))
		}
	})
}
