package cpu

import (
	"bytes"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestBothCopiesAreCopyAtEveryAlignment(t *testing.T) {
	const room = 4400
	src := make([]byte, room)
	_, _ = rand.NewChaCha8([32]byte{}).Read(src) // It never fails.
	for _, n := range []int{0, 1, 64, 127, 128, 2047, 2048, 2049, 2111, 2112, 2113, 4200} {
		for at := range 130 {
			got, want := make([]byte, room), make([]byte, room)
			from := src[at*7%64:][:n]
			require.Equal(t, copy(want[at:], from), CopyShared(got[at:], from))
			require.True(t, bytes.Equal(want, got), "%d bytes to offset %d", n, at)
			clear(got)
			CopyBypassingCache(got[at:][:n], from)
			require.True(t, bytes.Equal(want, got), "%d bytes to offset %d, past the cache", n, at)
		}
	}
}
