package check

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/procs"
	"github.com/weft-hpc/weft/internal/job/rank"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/wireup"
	"github.com/weft-hpc/weft/internal/sys/affinity"
)

// describe leaves out what the kernel will not tell.
func describe(self *rank.Rank) Rank {
	r := Rank{
		Rank: self.Boot().Rank(), Transport: self.Transport, Device: self.Device, HasRDMA: wireup.HasRDMADevice(),
		Memlock: unlimited, NearQuota: procs.ShareAmong(len(self.Boot().Neighbors())).NearQuota,
	}
	r.Host, _ = os.Hostname()
	r.CPUs, _ = affinity.Get(0)
	r.Machine = cmp.Or(readFile("/proc/sys/kernel/random/boot_id"), r.Host)
	for _, cpu := range r.CPUs {
		core := cpu
		_, _ = fmt.Sscanf(readFile(fmt.Sprintf("/sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu)), "%d", &core)
		r.Cores = append(r.Cores, core)
	}
	slices.Sort(r.Cores)
	r.Cores = slices.Compact(r.Cores)
	var limit unix.Rlimit
	if unix.Getrlimit(unix.RLIMIT_MEMLOCK, &limit) == nil && limit.Cur != unix.RLIM_INFINITY {
		r.Memlock = int64(limit.Cur)
	}
	return r
}

func readFile(name string) string {
	text, _ := os.ReadFile(name)
	return strings.TrimSpace(string(text))
}

// givenSettings returns the settings of weft and of libfabric that the environment holds. The
// job's secret is hidden.
func givenSettings() []string {
	given := []string{}
	for _, s := range settings.All {
		if s.Getenv() != "" {
			given = append(given, s.Name+"="+s.Shown())
		}
	}
	for _, entry := range os.Environ() {
		if strings.HasPrefix(entry, "FI_") {
			given = append(given, entry)
		}
	}
	return given
}
