package mtltest_test

import (
	"testing"

	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/internal/matching"
	"github.com/weft-hpc/weft/internal/test/conformance"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/mtl/mtltest"
	"github.com/weft-hpc/weft/portals"
	"github.com/weft-hpc/weft/shm"
)

func TestMemoryKeepsTheLinkContract(t *testing.T) { mtltest.TestLink(t, mtltest.Memory()) }

func TestFaultyKeepsTheLinkContract(t *testing.T) {
	mtltest.TestLink(t, mtltest.Faulty(mtltest.Memory(), mtltest.Faults{Seed: 1}))
}

// Of weft's links, shm has both of a Conn's optional interfaces.
func TestFaultyKeepsTheContractOfInject(t *testing.T) {
	mtltest.TestLink(t, mtltest.Faulty(shm.Open, mtltest.Faults{Seed: 3}))
}

func TestPortalsKeepsTheTransportContractOverFaults(t *testing.T) {
	open := mtltest.Faulty(mtltest.Memory(), mtltest.Faults{Seed: 2})
	conformance.TestTransport(t, func(cfg mtl.Config) (matching.Transport, error) {
		link, err := open(cfg)
		if err != nil {
			return nil, err
		}
		return portals.New(mux.New(mux.Config{Self: cfg.Self, Network: link}), portals.Bound{}), nil
	})
}
