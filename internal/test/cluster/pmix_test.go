//go:build launchers

package cluster

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/cgo/pmix"
)

func TestPMIxFreesAValueOfTheWrongType(t *testing.T) {
	if os.Getenv("PMIX_NAMESPACE") == "" { // run this test again, as a rank
		t.Parallel()
		require.Contains(t, srunPMIx.ranks(1).succeeds(t, os.Args[0], "-test.v", "-test.run=^"+t.Name()+"$"), "--- PASS")
		return
	}
	const size, gets = 256 << 10, 1000
	session, err := pmix.Init()
	require.NoError(t, err)
	require.NoError(t, session.Put("bytes", make([]byte, size)))
	require.NoError(t, session.Commit())
	before := peakMemory(t)
	for range gets {
		n, err := session.GetInt(session.Rank(), "bytes")
		require.ErrorContains(t, err, "(-18)", "PMIX_ERR_TYPE_MISMATCH")
		require.Zero(t, n)
	}
	require.Less(t, peakMemory(t)-before, size*gets/4)
	require.NoError(t, session.Finalize())
}

// peakMemory returns the most bytes that this process has had resident.
func peakMemory(t *testing.T) int {
	var usage unix.Rusage
	require.NoError(t, unix.Getrusage(unix.RUSAGE_SELF, &usage))
	return int(usage.Maxrss) << 10
}
