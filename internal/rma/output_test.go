package rma

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/internal/job/rank"
)

func TestSmallOperationsSharePackets(t *testing.T) {
	const puts = 100
	p := newPair(t)
	origin, target := p.windows[0], p.windows[1]
	for range puts {
		require.NoError(t, origin.Put(make([]byte, 4), 1, 1, 0))
	}
	require.NoError(t, origin.PutNotify(nil, 0, 1, 0))
	require.Less(t, target.driver.Poll(), puts/10, "packets")
	require.EqualValues(t, 1, target.own().entries[0].notices.Load())
}

func TestOperationsInFlightAreBounded(t *testing.T) {
	p := newPair(t, rank.WithSetting("peer_timeout", "1s"))
	origin, in := p.windows[0], make([]byte, 4)
	for range maxInFlight {
		require.NoError(t, origin.Get(in, 1, 1, 0))
	}
	err := origin.Get(in, 1, 1, 0)
	require.ErrorIs(t, err, errs.ErrNoBuffer)
	require.ErrorContains(t, err, "4096 operations toward rank 1")

	ended, cancel := context.WithCancel(p.ctx)
	time.AfterFunc(time.Millisecond, cancel)
	require.ErrorIs(t, origin.Flush(ended, 1), context.Canceled)

	p.resume()
	served := make(chan error, 1)
	go func() { served <- p.windows[1].WaitNotify(p.ctx, 0) }()
	require.NoError(t, origin.Flush(p.ctx, 1))
	require.Equal(t, []byte{guard, guard, guard, guard}, in)
	require.NoError(t, origin.PutNotify(nil, 0, 1, 0))
	require.NoError(t, <-served)
}
