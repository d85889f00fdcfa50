package mesh

import (
	"net"
	"net/netip"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

// refusingSocket is bound and does not listen.
func refusingSocket(t *testing.T, ip string) netip.AddrPort {
	socket, port, err := bindSocket(netip.MustParseAddr(ip))
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	return netip.AddrPortFrom(netip.MustParseAddr(ip), port)
}

// silentSocket has a full backlog, so the kernel drops what is sent to it, as a dead network would.
func silentSocket(t *testing.T) netip.AddrPort {
	socket, port, err := bindSocket(loopback.Addr)
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	require.NoError(t, unix.Listen(int(socket.Fd()), 0))
	at := netip.AddrPortFrom(loopback.Addr, port)
	conn, err := net.Dial("tcp", at.String())
	require.NoError(t, err)
	t.Cleanup(func() { conn.Close() })
	return at
}

func TestEachOfAPeersSocketsIsTried(t *testing.T) {
	j, other := newJob(t, 2), newJob(t, 2).start()
	theirs := j.ranks[1].address()
	useless := []netip.AddrPort{silentSocket(t), refusingSocket(t, "127.0.0.1"), other.ranks[1].address().sockets[0]}
	j.addresses[1] = address{theirs.secret, slices.Concat(useless, theirs.sockets)}.marshal()
	conn := j.start().ranks[0].Mesh.Connect(1)
	j.until(func() bool { return conn.Open() || conn.Err() != nil })
	require.NoError(t, conn.Err())
}

func TestADeadPeerIsLostSoonThoughOneOfItsSocketsIsUnreachable(t *testing.T) {
	t.Parallel()
	j := newJob(t, 2, func(l *Listener) { l.cfg.Timeout = time.Hour })
	sockets := []netip.AddrPort{silentSocket(t), refusingSocket(t, "127.0.0.2")}
	j.addresses[1] = address{sockets: sockets}.marshal()
	j.start().ranks[0].Connect(1)
	err := j.awaitLoss(0, 1)
	require.ErrorIs(t, err, unix.ECONNREFUSED)
	require.ErrorContains(t, err, sockets[0].String())
	require.ErrorContains(t, err, sockets[1].String())
}

func TestAnUnreachablePeerIsLostAfterTheTimeout(t *testing.T) {
	j := newJob(t, 2, func(l *Listener) { l.cfg.Timeout = 100 * time.Millisecond })
	j.addresses[1] = address{sockets: []netip.AddrPort{silentSocket(t)}}.marshal()
	j.start().ranks[0].Connect(1)
	require.ErrorIs(t, j.awaitLoss(0, 1), ErrUnreachable)
}

func TestABoundListenerAcceptsNothingUntilItListens(t *testing.T) {
	l, err := Bind(mtl.Config{Size: 1, Neighbors: 1}, "", netip.Addr{})
	require.NoError(t, err)
	defer l.Release()
	_, err = net.Dial("tcp", l.address.sockets[0].String())
	require.ErrorIs(t, err, unix.ECONNREFUSED)
	require.NoError(t, l.Listen())
	conn, err := net.Dial("tcp", l.address.sockets[0].String())
	require.NoError(t, err)
	conn.Close()
}

func TestTheLongestAddressFitsTheContract(t *testing.T) {
	sockets := slices.Repeat([]netip.AddrPort{netip.MustParseAddrPort("[2001:db8::1]:1")}, maxSockets)
	require.LessOrEqual(t, len(address{sockets: sockets}.marshal()), 160)
}

func TestADialErrorNamesOnlyTheCuresOfItsCause(t *testing.T) {
	for errno, want := range map[unix.Errno][]string{
		unix.EMFILE:        {"ulimit -n"},
		unix.ENFILE:        {"fs.file-max"},
		unix.ENOBUFS:       nil,
		unix.EADDRNOTAVAIL: nil,
		unix.ECONNREFUSED:  {"WEFT_INTERFACE"},
		unix.ENETUNREACH:   {"WEFT_INTERFACE", "WEFT_PEER_TIMEOUT"},
	} {
		failure := &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", errno)}
		err := dialError([]attempt{{socket: netip.MustParseAddrPort("192.0.2.1:1"), err: failure}})
		require.ErrorIs(t, err, errno)
		for _, cure := range []string{"ulimit -n", "fs.file-max", "WEFT_INTERFACE", "WEFT_PEER_TIMEOUT"} {
			if slices.Contains(want, cure) {
				require.ErrorContains(t, err, cure)
			} else {
				require.NotContains(t, err.Error(), cure)
			}
		}
	}
}

// Ranks that chose different interfaces would open devices that cannot reach each other.
func TestTheFirstInterfaceIsKeptWhileItWorks(t *testing.T) {
	both := []Interface{loopback, {Name: "lo", Addr: netip.IPv6Loopback()}}
	var ranks [2]*Listener
	for self := range ranks {
		lookUp := func(peer mtl.Peer) ([]byte, error) { return ranks[peer].Address(), nil }
		l, err := bind(mtl.Config{Self: mtl.Peer(self), Size: 2, Lookup: lookUp}, both)
		require.NoError(t, err)
		defer l.Release()
		require.Len(t, l.interfaces, len(both))
		require.NoError(t, l.Listen())
		ranks[self] = l
	}
	for range 300 {
		changed, err := ranks[0].FindRoute(t.Context(), 1)
		require.NoError(t, err)
		require.False(t, changed)
	}
}
