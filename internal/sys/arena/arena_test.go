package arena

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/errs"
)

func TestGivingUpARangeLeavesItsNeighborsAlone(t *testing.T) {
	rng, ranges := rand.New(rand.NewPCG(1, 0)), make([]Range, 60)
	for i := range ranges {
		r, err := Map(1 + rng.IntN(3*spanSize>>rng.IntN(10)))
		require.NoError(t, err)
		r[0], r[len(r)-1], ranges[i] = 1, 1, r
	}
	rng.Shuffle(len(ranges), func(i, j int) { ranges[i], ranges[j] = ranges[j], ranges[i] })
	for i, r := range ranges {
		r.Detach()
		require.Zero(t, r[0]+r[len(r)-1])
		r[0] = 2
		for _, live := range ranges[i+1:] {
			require.Equal(t, [2]byte{1, 1}, [2]byte{live[0], live[len(live)-1]})
		}
	}
	require.LessOrEqual(t, len(process.givenUp), 2, "only the spans at the two ends are given up in part")
}

func TestALateStoreDoesNotReachTheFile(t *testing.T) {
	fd, err := unix.MemfdCreate("test", unix.MFD_CLOEXEC)
	require.NoError(t, err)
	defer unix.Close(fd)
	require.NoError(t, unix.Ftruncate(fd, 3))
	r, err := MapFile(fd, 3)
	require.NoError(t, err)
	copy(r, "old")
	r.Detach()
	copy(r, "new")
	file := make([]byte, 3)
	_, err = unix.Pread(fd, file, 0)
	require.NoError(t, err)
	require.Equal(t, "old", string(file))
}

func TestRunningOutOfAddressesIsErrNoBuffer(t *testing.T) {
	_, err := Map(limit + 1)
	require.ErrorIs(t, err, errs.ErrNoBuffer)
	require.ErrorContains(t, err, "reuse windows")
}
