//go:build cgo

package ofi

import (
	"net/netip"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func openSockets(t *testing.T, needs Needs) *Endpoint {
	require.NoError(t, Load(nil))
	loopback := netip.MustParseAddr("127.0.0.1")
	infos, free, err := Discover(Query{Provider: "sockets", Source: loopback, RMA: true})
	require.NoError(t, err)
	defer free()
	require.NotEmpty(t, infos)
	require.Equal(t, loopback, infos[0].Source)
	infos[0].Needs |= needs
	e, err := Open(infos[0])
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, e.Close()) })
	return e
}

func mapped(t *testing.T) []byte {
	b, err := syscall.Mmap(-1, 0, 4096, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_PRIVATE|syscall.MAP_ANON)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, syscall.Munmap(b)) })
	return b
}

func TestAnUnknownProviderIsNoResultAndNoError(t *testing.T) {
	require.NoError(t, Load(nil))
	infos, free, err := Discover(Query{Provider: "nonesuch"})
	require.NoError(t, err)
	require.Empty(t, infos)
	free()
}

func TestProvidersAreAskedForAPI118WhereTheLibraryHasIt(t *testing.T) {
	require.NoError(t, Load(nil))
	infos, free, err := Discover(Query{Provider: "sockets"})
	require.NoError(t, err)
	defer free()
	require.NotEmpty(t, infos)
	major, minor := Version()
	require.Equal(t, min(major<<16|minor, 1<<16|18), infos[0].api)
}

func TestAnErrorNamesTheCallAndKeepsTheCode(t *testing.T) {
	b, e := mapped(t), openSockets(t, 0)
	_, err := e.Register(b, ReadByPeers, 5)
	require.NoError(t, err)
	_, err = e.Register(b, ReadByPeers, 5)
	require.ErrorIs(t, err, ErrKeyInUse)
	require.EqualError(t, err, "fi_mr_reg: Required key not available")
}

func TestPeersNameMemoryAsTheProviderAsks(t *testing.T) {
	b := mapped(t)
	for needs, want := range map[Needs]uint64{0: 100, VirtualAddress: uint64(start(b)) + 100} {
		r, err := openSockets(t, needs).Register(b, ReadByPeers, 1)
		require.NoError(t, err)
		require.Equal(t, want, r.Address(b[100:]))
	}
}

// Software providers ignore descriptors, so this check is what lets tests that impose
// LocalRegions fail.
func TestLocalRegionsAreDemandedWhereTheProviderNeedsThem(t *testing.T) {
	b, e := mapped(t), openSockets(t, LocalRegions)
	messages, err := e.Register(b[100:200], Messages, 1)
	require.NoError(t, err)
	reads, err := e.Register(b, ReadInto, 2)
	require.NoError(t, err)
	for _, bad := range []struct {
		b []byte
		r *Region
	}{{b, nil}, {b[99:150], messages}, {b[150:201], messages}, {b, messages}, {b, reads}} {
		_, err = e.Recv(bad.b, bad.r, e.NewOp(1))
		require.ErrorIs(t, err, errUnregistered)
	}

	op := e.NewOp(7)
	taken, err := e.Recv(b[100:200], messages, op)
	require.NoError(t, err)
	require.True(t, taken)
	e.Cancel(op)
	done, err := e.Poll()
	require.NoError(t, err)
	require.Len(t, done, 1)
	require.Equal(t, uint64(7), done[0].Token)
	require.Equal(t, syscall.ECANCELED, done[0].Code)
}

// The runtime ends a program whose stack it moves while a pointer there holds a small number.
func TestADescriptorMayBeASmallNumber(t *testing.T) {
	b, e := mapped(t), openSockets(t, LocalRegions)
	region, err := e.Register(b, Messages, 3)
	require.NoError(t, err)
	desc, err := e.descriptor(b, region, Messages)
	require.NoError(t, err)
	require.Positive(t, growStack(10000))
	require.EqualValues(t, 3, desc, "sockets uses the key")
}

func growStack(depth int) int {
	if depth == 0 {
		return 0
	}
	return 1 + growStack(depth-1)
}
