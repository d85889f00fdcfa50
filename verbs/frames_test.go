//go:build cgo

package verbs

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestThePoolGrowsAgainAfterAFailure(t *testing.T) {
	memory, tries, failure := make([]byte, slabFrames*frameSize), 0, error(syscall.ENOMEM)
	p := pool{newSlab: func() (slab, error) {
		tries++
		return slab{memory: memory}, failure
	}}
	now := time.Unix(1, 0)
	require.ErrorIs(t, p.grow(now), syscall.ENOMEM)
	require.True(t, p.starved())

	failure = nil
	require.NoError(t, p.grow(now.Add(growRetryDelay/2)))
	require.Equal(t, 1, tries, "it tried again too soon")

	for range maxSlabs + 1 {
		require.NoError(t, p.grow(now.Add(growRetryDelay)))
	}
	require.Len(t, p.free, maxSlabs*slabFrames)
	require.False(t, p.starved())
}
