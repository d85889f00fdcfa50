package launch

import (
	"fmt"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/require"
)

func TestCoresKeepTheirThreadsAndAreOrderedBySocket(t *testing.T) {
	// Sockets alternate, and CPU n shares its core with n+4.
	sysfs := fstest.MapFS{}
	for cpu := range 8 {
		dir := fmt.Sprintf("cpu%d/topology/", cpu)
		sysfs[dir+"thread_siblings_list"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d,%d\n", cpu%4, cpu%4+4)}
		sysfs[dir+"physical_package_id"] = &fstest.MapFile{Data: fmt.Appendf(nil, "%d\n", cpu%2)}
	}
	require.Equal(t, [][]int{{0, 4}, {2, 6}, {1, 5}, {3, 7}}, groupByCore(sysfs, []int{0, 1, 2, 3, 4, 5, 6, 7}))
	require.Equal(t, [][]int{{6}, {1, 5}}, groupByCore(sysfs, []int{1, 5, 6}), "only our own CPUs")
	require.Equal(t, [][]int{{0}, {4}}, groupByCore(fstest.MapFS{}, []int{0, 4}), "no sysfs")
}

func TestCoresAreSharedOutEvenly(t *testing.T) {
	cores := [][]int{{0, 4}, {1, 5}, {2, 6}, {3, 7}}
	for _, c := range []struct {
		policy string
		ranks  int
		want   [][]int
	}{
		{"", 2, [][]int{{0, 4, 1, 5}, {2, 6, 3, 7}}},
		{"auto", 3, [][]int{{0, 4}, {1, 5}, {2, 6, 3, 7}}},
		{"auto", 4, cores},
		{"auto", 5, nil},
		{" Core ", 2, cores[:2]},
		{"core", 5, [][]int{{0, 4}, {1, 5}, {2, 6}, {3, 7}, {0, 4}}},
		{"NONE", 2, nil},
	} {
		got, err := shareCores(c.policy, cores, c.ranks)
		require.NoError(t, err)
		require.Equal(t, c.want, got, "%q for %d ranks", c.policy, c.ranks)
	}
}
