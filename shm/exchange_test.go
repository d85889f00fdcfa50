package shm

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/weft-hpc/weft/mtl"
)

func TestAnExchangeIsRecognizedWhenItsReceiveMatchesFirst(t *testing.T) {
	l, got := startAlone(t, newAddress())
	offer(t, l, hello{l.connector.address.Secret, 1}, dataSize(2), onePacket)
	pollUntil(t, l, func() bool { return got.packets == 1 })
	c, b := l.conn(1), make([]byte, 1<<20)
	readIsHelped := func() bool {
		require.NoError(t, c.Read(b, mtl.Key{keyLength: uint64(len(b))}, 1))
		reads := slices.Collect(c.waiting.All)
		return reads[len(reads)-1].helpInvited
	}

	require.True(t, readIsHelped())
	key, err := c.Expose(b)
	require.NoError(t, err)
	c.Revoke(key)
	for range exchangeMemory {
		require.False(t, readIsHelped())
	}
	require.True(t, readIsHelped(), "the traffic has gone one way for a while")
}
