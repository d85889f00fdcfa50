package wireup

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/settings"
)

func TestNamesAsPeopleTypeThem(t *testing.T) {
	for name, want := range map[string]choice{
		"": {auto, ""}, " SHM ": {sharedMemory, ""}, "Fabric : TCP": {fabricLink, "tcp"},
		"Tcp": {tcpLink, ""}, "TLS ": {tlsLink, ""}, "fabric-tagged:sockets": {fabricTagged, "sockets"}, "VERBS:Mlx5_0": {verbsLink, "Mlx5_0"},
	} {
		got, err := parse(name)
		require.NoError(t, err)
		require.Equal(t, want, got)
	}
	for _, name := range []string{"udp", "tcp:x", "shm:x", "fabric:", ":tcp", "fabric-tagged"} {
		require.ErrorIs(t, Check(name), errs.ErrInvalid)
		require.ErrorContains(t, Check(name), "auto, shm, tcp, tls, fabric")
	}
}

func TestTheNetworkSettingChoosesOnlyForAuto(t *testing.T) {
	for names, want := range map[[2]string]choice{
		{"", ""}: {auto, ""}, {"", " TLS"}: {tlsLink, ""}, {"", "Fabric: Net"}: {fabricLink, "net"},
		{"verbs:a", "tcp"}: {verbsLink, "a"}, {"tls", "tcp"}: {tlsLink, ""}, {"shm", "tls"}: {sharedMemory, ""},
	} {
		_, between, err := choose(settings.Settings{Transport: names[0], Network: names[1]})
		require.NoError(t, err, names)
		require.Equal(t, want, between, names)
	}
	for _, names := range [][2]string{{"", "shm"}, {"", "udp"}, {"", "fabric-tagged:tcp"}, {"tcp", "tls"}, {"fabric", "tls"}} {
		err := CheckSettings(settings.Settings{Transport: names[0], Network: names[1]})
		require.ErrorIs(t, err, errs.ErrInvalid, names)
		require.ErrorContains(t, err, "WEFT_NETWORK", names)
	}
}

func TestOtherVersionOrByteOrderIsRefusedByName(t *testing.T) {
	mine := newPeerInfo()
	_, err := mine.accept([]byte{mine.version + 1, 0})
	require.ErrorContains(t, err, "wire version 3 and this rank 2")
	_, err = mine.accept([]byte{mine.version, 'L' + 'B' - mine.byteOrder})
	require.ErrorContains(t, err, "big-endian")
	require.ErrorContains(t, err, "little-endian")
}

func FuzzPeerInfo(f *testing.F) {
	mine := newPeerInfo()
	mine.local = "an address"
	f.Add(mine.encode())
	f.Add(append(mine.encode()[:2], 0xff, 0xff, 0xff))
	f.Fuzz(func(t *testing.T, b []byte) {
		theirs, err := mine.accept(b)
		if err != nil {
			return
		}
		again, err := mine.accept(theirs.encode())
		require.NoError(t, err)
		require.Equal(t, theirs, again)
	})
}
