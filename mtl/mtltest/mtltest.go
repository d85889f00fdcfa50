// Package mtltest is for authors of links. [TestLink] checks the contract of
// package mtl, [Memory] is a link that needs no device, and [Faulty] makes any
// link behave as badly as the contract allows.
//
// The checks open several ranks in this process, all on one host, and drive them
// from one goroutine. They count the process's goroutines and descriptors, so
// they must not run beside parallel tests. Clocks only guard against hangs.
package mtltest

import (
	"sync"
	"testing"

	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/internal/test/conformance"
	"github.com/weft-hpc/weft/mtl"
)

// Memory returns the open function of a new in-memory network, whose links are
// [mtl.Publisher] and whose Conns are [mtl.Remote] and [mtl.Accessor]. It serves one job at
// a time: once all of a job's ranks have called it, the next call begins another job.
func Memory() func(mtl.Config) (mtl.Link, error) {
	var (
		mu      sync.Mutex
		network *mem.Network
		missing int
	)
	return func(cfg mtl.Config) (mtl.Link, error) {
		mu.Lock()
		defer mu.Unlock()
		if missing == 0 {
			network, missing = mem.NewNetwork(), cfg.Size
		}
		missing--
		return network.Open(cfg)
	}
}

// TestLink checks that the links that open returns keep the contract of
// [mtl.Link], and of each optional interface of package mtl that they
// implement. It calls open for the ranks of many jobs, one job after another.
func TestLink(t *testing.T, open func(mtl.Config) (mtl.Link, error)) {
	conformance.TestLink(t, open)
}
