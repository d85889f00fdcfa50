//go:build cgo

package fabric

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"
	"weak"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/link/mesh"
	"github.com/weft-hpc/weft/mtl"
)

func TestSmallPacketsAllocateNothing(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		p := newPair(t, 0, linkOn(provider, nil))
		ab, _ := p.connect()
		require.Zero(t, testing.AllocsPerRun(500, func() {
			want := p.b.packets + 3
			for sent := 0; sent < 3; p.a.Poll() {
				if ab.Reserve(8) != nil {
					ab.Commit(true)
					sent++
				}
			}
			for p.a.Flush(); p.b.packets < want; p.b.Poll() {
				p.a.Poll()
			}
		}))
	})
}

func TestCommittedPacketsOutliveAnImmediateClose(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		p := newPair(t, 0, linkOn(provider, nil))
		ab, _ := p.connect()
		want := p.b.packets
		for range 10 {
			require.NotNil(t, ab.Reserve(100))
			ab.Commit(true)
			want++
		}
		closed := make(chan error)
		go func() { closed <- p.a.Close() }()
		p.until(func() bool { return p.b.lost != nil }, p.b)
		require.NoError(t, <-closed)
		require.Equal(t, want, p.b.packets)
	})
}

// A provider may fail the send, connect again, or lose the frame and say nothing, as
// net does.
func TestAResetOfTheProvidersConnectionIsNeverAHang(t *testing.T) {
	p := newPair(t, time.Second, linkOn(plainTCP(t), nil))
	ab, _ := p.connect()
	require.NotNil(t, ab.Reserve(8))
	p.a.link().ports[1].shutDownConnections()
	ab.Commit(false)
	p.sleepUntil(func() bool { return p.b.packets == 2 || p.a.lost != nil && p.b.lost != nil })
	if p.b.packets < 2 {
		require.Regexp(t, "not delivering|gave this rank up", p.b.lost)
	}
}

// misaddress makes an endpoint of another job send to target what it means for its own rank 1.
// It returns a function that polls until the next frame has left.
func misaddress(p pair, outsider, target *endpoint) (awaitSent func()) {
	addr, err := outsider.dev.Insert(target.name)
	require.NoError(p, err)
	port := outsider.ports[1]
	port.addr = addr
	port.injects = maxInjects // so that there is a completion to wait for
	return func() { p.until(func() bool { outsider.Poll(); return port.busyFrames == 0 }) }
}

func TestAnotherJobCannotDeliverAPacket(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		p, other := newPair(t, 0, linkOn(provider, nil)), newPair(t, 0, linkOn(provider, nil))
		ab, _ := p.connect()
		stray, _ := other.connect()
		awaitSent := misaddress(p, other.a.link().endpoint, p.b.link().endpoint)
		require.NotNil(t, stray.Reserve(20))
		stray.Commit(false)
		awaitSent()
		for range 100 {
			p.sendPacket(ab, p.b)
		}
		require.Equal(t, 101, p.b.packets)
		require.NoError(t, p.b.lost)
	})
}

func TestMemoryIsReadOnlyWithItsKey(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		p := newPair(t, 0, linkOn(provider, nil))
		ab, ba := p.connect()
		owner, ok := ba.(mtl.Remote)
		if require.Equal(t, provider != "shm", ok, "shm checks no key, so it must expose nothing"); !ok {
			return
		}
		key, err := owner.Expose([]byte("secret"))
		require.NoError(t, err)
		key[keyRegion] ^= 1 << 20
		dst := make([]byte, 6)
		require.NoError(t, ab.(mtl.Remote).Read(dst, key, 1))
		p.until(func() bool { return p.a.lost != nil || p.a.reads > 0 })
		require.ErrorContains(t, p.a.lost, "reading its memory")
		require.Equal(t, make([]byte, 6), dst)
	})
}

// A provider that has begun to answer a read goes on, though the region is closed.
func TestAReadOfARankThatHasGivenUpNeverYieldsOtherData(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		if provider == "shm" {
			return
		}
		p := newPair(t, 0, linkOn(provider, nil))
		ab, ba := p.connect()
		src, dst := bytes.Repeat([]byte{1}, mesh.MaxRead), make([]byte, mesh.MaxRead)
		key, err := ba.(mtl.Remote).Expose(src)
		require.NoError(t, err)
		require.NoError(t, ab.(mtl.Remote).Read(dst, key, 1))
		p.until(func() bool { return dst[0] == 1 })

		ba.Drop(errors.New("on purpose"))
		p.until(func() bool { return p.b.lost != nil }, p.b)
		clear(src)
		exposed := weak.Make(&src[0])
		runtime.GC()
		assert.NotNil(t, exposed.Value(), "the buffer is freed while the provider may be sending it")

		p.until(ab.(remote).Dropped, p.b)
		p.until(func() bool { return p.a.lost != nil })
		require.False(t, p.a.reads > 0 && bytes.Contains(dst, []byte{0}), "a read of an overwritten buffer succeeded")
	})
}

func inheritable(t *testing.T) (fds []string) {
	entries, err := os.ReadDir("/proc/self/fd")
	require.NoError(t, err)
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			target, _ := os.Readlink("/proc/self/fd/" + entry.Name())
			fds = append(fds, fmt.Sprint(fd, " ", target))
		}
	}
	return fds
}

// inChild runs the calling test again in a new process, which has not loaded libfabric,
// and reports whether this is that process.
func inChild(t *testing.T, attr *syscall.SysProcAttr) bool {
	if os.Getenv("WEFT_TEST_CHILD") != "" {
		return true
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", "-test.v", "-test.timeout=3m")
	cmd.Env, cmd.SysProcAttr = append(os.Environ(), "WEFT_TEST_CHILD=1"), attr
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil && attr != nil && os.Getenv("CI") == "" {
		t.Skipf("cannot make a network namespace: %v", err)
	}
	require.NoError(t, err, "%s", out)
	require.Contains(t, string(out), "--- PASS: "+t.Name())
	return false
}

func TestTheProcessIsLeftAsItWas(t *testing.T) {
	if !inChild(t, nil) {
		return
	}
	fds, env := inheritable(t), os.Environ()
	terms := make(chan os.Signal, 1)
	signal.Notify(terms, unix.SIGTERM)
	eachProvider(t, func(t *testing.T, provider string) {
		newPair(t, 0, linkOn(provider, nil)).connect()
		require.Equal(t, fds, inheritable(t))
		require.Equal(t, env, os.Environ())

		var missing *int
		require.Panics(t, func() { *missing = 1 })
		require.NoError(t, unix.Kill(os.Getpid(), unix.SIGTERM))
		<-terms
	})
}

func setLoopback(t *testing.T, flags uint16) {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM, 0)
	require.NoError(t, err)
	defer unix.Close(fd)
	request, err := unix.NewIfreq("lo")
	require.NoError(t, err)
	request.SetUint16(flags)
	require.NoError(t, unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, request))
}

// The child has a network of its own, and cuts it while a read is under way.
func TestACutNetworkIsALossThatEndsItsReadsForGood(t *testing.T) {
	if !inChild(t, &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
	}) {
		return
	}
	setLoopback(t, unix.IFF_UP)
	eachProvider(t, func(t *testing.T, provider string) {
		if provider == "shm" {
			return
		}
		p := newPair(t, time.Second, linkOn(provider, nil))
		ab, ba := p.connect()
		dst := make([]byte, 32<<20)
		key, err := ba.(mtl.Remote).Expose(bytes.Repeat([]byte{1}, len(dst)))
		require.NoError(t, err)
		require.NoError(t, ab.(mtl.Remote).Read(dst, key, 1))
		p.until(func() bool { return dst[0] == 1 })

		setLoopback(t, 0)
		p.until(func() bool { return p.a.lost != nil }, p.a)
		setLoopback(t, unix.IFF_UP)
		require.ErrorIs(t, p.a.lost, mesh.ErrUnreachable)
		require.Zero(t, p.a.link().ports[1].transfers.busy, "the provider still holds the buffer")
	})
}
