//go:build cgo

package fabric

import (
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/cgo/ofi"
	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/test/conformance"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
	"github.com/weft-hpc/weft/portals"
)

// eachProvider runs a test on the providers that every build of libfabric has, or on
// those in WEFT_TEST_PROVIDERS. One that is missing fails.
func eachProvider(t *testing.T, test func(t *testing.T, provider string)) {
	names := slices.Compact([]string{plainTCP(t), "tcp", "sockets", "shm"})
	if testing.Short() {
		names = []string{"tcp", "shm"}
	}
	if list := os.Getenv("WEFT_TEST_PROVIDERS"); list != "" {
		names = strings.Split(list, ",")
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

// plainTCP names the provider that runs over TCP with no layer above it.
func plainTCP(t testing.TB) string {
	version, _, err := Providers()
	require.NoError(t, err)
	if version == "1.17" {
		return "net"
	}
	return "tcp"
}

func eachTaggedProvider(t *testing.T, test func(t *testing.T, provider string)) {
	for _, name := range []string{"tcp", "sockets"} {
		t.Run(name, func(t *testing.T) { test(t, name) })
	}
}

// strictest makes a provider require all that any hardware does, with short messages and
// queues, short keys and tags, and no inject.
func strictest(info *ofi.Info) {
	info.Needs |= ofi.LocalRegions | ofi.VirtualAddress | ofi.ProviderKeys | ofi.EnabledRegions | ofi.AllocatedMemory
	info.MaxMessage, info.Inject, info.Receives, info.KeyBytes = 8000, 0, 16, 4
	info.TagFormat >>= 16
}

func linkOn(provider string, adjust func(*ofi.Info)) func(mtl.Config) (mtl.Link, error) {
	return func(cfg mtl.Config) (mtl.Link, error) {
		e, err := open(cfg, Options{Provider: provider}, false, adjust)
		if err != nil {
			return nil, err
		}
		return newLink(e), nil
	}
}

func taggedOn(provider string, adjust func(*ofi.Info)) func(mtl.Config) (matching.Transport, error) {
	return func(cfg mtl.Config) (matching.Transport, error) {
		e, err := open(cfg, Options{Provider: provider}, true, adjust)
		if err != nil {
			return nil, err
		}
		return newTagged(e, portals.Bound{}), nil
	}
}

func TestLink(t *testing.T) {
	eachProvider(t, func(t *testing.T, provider string) {
		mtltest.TestLink(t, func(cfg mtl.Config) (mtl.Link, error) { return Open(cfg, Options{Provider: provider}) })
	})
}

// The requirements go to a provider with no rxm above it, as rxm would not pass them down.
func TestLinkMeetsEveryRequirement(t *testing.T) { mtltest.TestLink(t, linkOn(plainTCP(t), strictest)) }

func TestLinkUnderPortals(t *testing.T) {
	conformance.TestTransport(t, func(cfg mtl.Config) (matching.Transport, error) {
		l, err := Open(cfg, Options{Provider: plainTCP(t)})
		if err != nil {
			return nil, err
		}
		return portals.New(mux.New(mux.Config{Self: cfg.Self, Network: l}), portals.Bound{}), nil
	})
}

func TestTagged(t *testing.T) {
	eachTaggedProvider(t, func(t *testing.T, provider string) {
		conformance.TestTransport(t, func(cfg mtl.Config) (matching.Transport, error) { return OpenTagged(cfg, Options{Provider: provider}) })
	})
}

func TestTaggedMeetsEveryRequirement(t *testing.T) {
	conformance.TestTransport(t, taggedOn("sockets", func(info *ofi.Info) {
		strictest(info)
		info.Needs &^= ofi.EnabledRegions // sockets refuses the call
	}))
}
