package affinity

import (
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAMaskHoldsCPUsPastTheFirst1024(t *testing.T) {
	cpus := []int{0, 63, 64, 1023, 1024, 8191}
	require.Equal(t, cpus, listOf(maskOf(cpus)))
}

func TestAThreadHasTheCPUsThatWereSet(t *testing.T) {
	runtime.LockOSThread() // The thread ends with the test.
	all, err := Get(0)
	require.NoError(t, err)
	require.Len(t, all, runtime.NumCPU())

	last := all[len(all)-1:]
	require.NoError(t, Set(last))
	got, err := Get(0)
	require.NoError(t, err)
	require.Equal(t, last, got)
}
