package procs

import (
	"math"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
)

func TestTheQuotaIsTheLeastOfAllEnclosingCgroups(t *testing.T) {
	const cgroups, mount = "proc/self/cgroup", "sys/fs/cgroup/"
	for name, c := range map[string]struct {
		files map[string]string
		want  float64
	}{
		"no cgroups":          {nil, math.Inf(1)},
		"version 2, no limit": {map[string]string{cgroups: "0::/a\n", mount + "a/cpu.max": "max 100000\n"}, math.Inf(1)},
		"version 2, a parent's limit": {map[string]string{
			cgroups: "0::/a/b\n", mount + "a/cpu.max": "150000 100000\n", mount + "a/b/cpu.max": "400000 100000\n",
		}, 1.5},
		"version 1, no limit": {map[string]string{
			cgroups: "1:cpu:/\n", mount + "cpu/cpu.cfs_quota_us": "-1\n", mount + "cpu/cpu.cfs_period_us": "100000\n",
		}, math.Inf(1)},
		"version 1, mounted in a container": {map[string]string{
			cgroups:                                 "3:cpuset:/x\n2:cpu,cpuacct:/docker/f00\n",
			mount + "cpu,cpuacct/cpu.cfs_quota_us":  "25000\n",
			mount + "cpu,cpuacct/cpu.cfs_period_us": "50000\n",
		}, 0.5},
	} {
		root := fstest.MapFS{}
		for path, text := range c.files {
			root[path] = &fstest.MapFile{Data: []byte(text)}
		}
		assert.Equal(t, c.want, quota(root), name)
	}
}

func TestARankIsNearItsQuotaOnlyIfSpinningCouldReachIt(t *testing.T) {
	assert.Equal(t, Share{RanksPerCPU: 1}, share(4, 64, math.Inf(1)))
	assert.Equal(t, Share{RanksPerCPU: 1}, share(4, 64, 8))
	assert.Equal(t, Share{RanksPerCPU: 1, NearQuota: true}, share(4, 64, 4))
	assert.Equal(t, Share{RanksPerCPU: 3}, share(9, 4, 4), "the CPUs run out before the quota does")
}
