package shm

import (
	"encoding/binary"
	"io"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/mtl"
)

type recorder struct {
	packets int
	lost    []error
}

func (r *recorder) Packet(mtl.Peer, []byte)    { r.packets++ }
func (r *recorder) Lost(_ mtl.Peer, why error) { r.lost = append(r.lost, why) }
func (r *recorder) Done(mtl.ID, error)         {}
func (r *recorder) Wake()                      {}

// startAlone starts rank 0 of two, and gives it this address for the other.
func startAlone(t *testing.T, other address) (*link, *recorder) {
	l, err := Open(mtl.Config{Size: 2, Neighbors: 2, Log: slog.Default(),
		Lookup: func(mtl.Peer) ([]byte, error) { return other.encode(), nil }})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, l.Close()) })
	r := new(recorder)
	l.Start(r)
	return l.(*link), r
}

func pollUntil(t *testing.T, l *link, done func() bool) {
	for deadline := time.Now().Add(time.Minute); !done(); runtime.Gosched() {
		l.Poll()
		require.True(t, time.Now().Before(deadline), "nothing came")
	}
}

// offer plays the other rank, and hands over a segment whose first slot has this flag.
func offer(t *testing.T, l *link, g hello, size int, flag uint64) *net.UnixConn {
	s, fd, err := createSegment(size)
	require.NoError(t, err)
	defer unix.Close(fd)
	defer s.unmap()
	s.slot(0).flag = flag
	socket, err := net.DialUnix("unix", nil, l.connector.address.socket())
	require.NoError(t, err)
	t.Cleanup(func() { socket.Close() })
	message, _ := binary.Append(nil, binary.LittleEndian, g)
	_, _, err = socket.WriteMsgUnix(message, unix.UnixRights(fd), nil)
	require.NoError(t, err)
	return socket
}

const onePacket = 1<<32 | 8

func TestOnlyMembersAreHeard(t *testing.T) {
	l, got := startAlone(t, address{})
	secret := l.connector.address.Secret
	for _, stranger := range []hello{{From: 1}, {secret, 2}, {secret, -1}, {secret, 0}} {
		_, err := offer(t, l, stranger, dataSize(2), onePacket).Read(make([]byte, 1))
		require.ErrorIs(t, err, io.EOF)
	}
	require.Zero(t, l.Poll())

	offer(t, l, hello{secret, 1}, dataSize(2), onePacket)
	pollUntil(t, l, func() bool { return got.packets == 1 })
	require.Empty(t, got.lost)
}

func TestMappedSegmentHasNoDescriptorToOpen(t *testing.T) {
	l, got := startAlone(t, address{})
	offer(t, l, hello{l.connector.address.Secret, 1}, dataSize(2), onePacket)
	pollUntil(t, l, func() bool { return got.packets == 1 })
	fds, err := filepath.Glob("/proc/self/fd/*")
	require.NoError(t, err)
	require.NotEmpty(t, fds)
	for _, fd := range fds {
		target, _ := os.Readlink(fd)
		require.NotContains(t, target, "memfd:weft")
	}
}

func TestBadSegmentDropsItsPeer(t *testing.T) {
	for want, bad := range map[string]struct {
		size int
		flag uint64
	}{
		"agreed size":               {4096, onePacket},
		"packet of 0 bytes":         {dataSize(2), 1 << 32},
		"packet of 268435456 bytes": {dataSize(2), 1<<32 | 1<<28},
	} {
		l, got := startAlone(t, address{})
		offer(t, l, hello{l.connector.address.Secret, 1}, bad.size, bad.flag)
		pollUntil(t, l, func() bool { return len(got.lost) > 0 })
		require.ErrorContains(t, got.lost[0], want)
		require.Zero(t, got.packets)
	}
}

func TestProcessThatTookAPeersNameGetsNoSegment(t *testing.T) {
	dead := newAddress()
	dead.PID++
	listener, err := net.ListenUnix("unix", dead.socket())
	require.NoError(t, err)
	defer listener.Close()
	l, got := startAlone(t, dead)
	l.Connect(1)
	socket, err := listener.Accept()
	require.NoError(t, err)
	defer socket.Close()
	_, err = socket.Read(make([]byte, 1))
	require.ErrorIs(t, err, io.EOF)
	pollUntil(t, l, func() bool { return len(got.lost) > 0 })
}

func TestCloseKeepsABufferThatAStoppedPeerMayStillWriteTo(t *testing.T) {
	l, err := Open(mtl.Config{Size: 2, Neighbors: 2, Log: slog.Default()})
	require.NoError(t, err)
	got := new(recorder)
	l.Start(got)
	offer(t, l.(*link), hello{l.(*link).connector.address.Secret, 1}, dataSize(2), onePacket)
	pollUntil(t, l.(*link), func() bool { return got.packets == 1 })

	c, dst := l.(*link).conn(1), make([]byte, 1<<20)
	require.NoError(t, c.Read(dst, mtl.Key{1, 0, uint64(len(dst))}, 1))
	claims := c.in.read.load()
	require.True(t, c.in.read.compareAndSwap(claims, claims.withoutBack()), "the peer claims a piece, and stops")
	kept := weak.Make(&dst[0])
	require.NoError(t, l.Close())
	runtime.GC()
	runtime.GC()
	require.NotNil(t, kept.Value())
}
