package pml

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/link/mem"
	"github.com/weft-hpc/weft/internal/link/mux"
	"github.com/weft-hpc/weft/mtl"
	"github.com/weft-hpc/weft/portals"
)

// A rank may abort while the ring is still closing over a loss, and so before it knows its new neighbor.
func TestAPeerThatConnectsAfterAnAbortHearsOfIt(t *testing.T) {
	s, err := settings.Load(nil)
	require.NoError(t, err)
	network, heard := mem.NewNetwork(), make(chan [2]int, 1)
	var engines [2]*Engine
	for rank := range engines {
		link, _ := network.Open(mtl.Config{Self: mtl.Peer(rank)})
		engines[rank] = New(portals.New(mux.New(mux.Config{Self: mtl.Peer(rank), Network: link}), portals.Bound{}), Config{
			Rank: rank, Size: len(engines), Settings: s,
			PeerError: func(int, error) error { return errs.ErrPeerLost },
			Aborted:   func(rank, status int) { heard <- [2]int{rank, status} },
		})
		t.Cleanup(func() { require.NoError(t, engines[rank].Shutdown()) })
	}
	engines[0].Abort(t.Context(), 0, 7)
	engines[1].watchAtOnce()
	select {
	case news := <-heard:
		require.Equal(t, [2]int{0, 7}, news)
	case <-time.After(time.Minute):
		t.Fatal("rank 1 has not heard")
	}
}
