package portals_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/test/conformance"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
	"github.com/weft-hpc/weft/portals"
)

func TestTransportOverOneLink(t *testing.T) {
	open := mtltest.Memory()
	conformance.TestTransport(t, func(cfg mtl.Config) (matching.Transport, error) {
		link, err := open(cfg)
		return portals.New(mux.New(mux.Config{Self: cfg.Self, Network: link}), portals.Bound{}), err
	})
}
