package procs

import (
	"io/fs"
	"math"
	"os"
	"path"
	"runtime"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/internal/sys/affinity"
)

// Share says how much of its host's CPU time a rank can count on.
type Share struct {
	// RanksPerCPU is the host's ranks over its CPUs, rounded up.
	RanksPerCPU int
	// NearQuota says that the cgroup would be throttled if all of the host's ranks spun.
	NearQuota bool
}

// quotaMargin allows for the runtime's own threads, which use a little CPU beside a rank that spins.
const quotaMargin = 1.05

// ShareAmong returns the share of one of so many ranks on this host.
func ShareAmong(ranks int) Share { return share(ranks, hostCPUs(), quota(os.DirFS("/"))) }

func share(ranks, cpus int, quota float64) Share {
	return Share{
		RanksPerCPU: (ranks + cpus - 1) / cpus,
		NearQuota:   quota < float64(cpus) && quota < quotaMargin*float64(ranks),
	}
}

// hostCPUs counts the CPUs that the host's ranks have between them. A rank may be bound to
// a few of those, but its launcher and the first process of its container seldom are.
func hostCPUs() int {
	cpus := runtime.NumCPU()
	for _, pid := range []int{os.Getppid(), 1} {
		allowed, _ := affinity.Get(pid) // A process that cannot be seen adds none.
		cpus = max(cpus, len(allowed))
	}
	return cpus
}

// quota returns the number of CPUs' worth of time that this process's cgroups allow, or
// infinity. A container may see only the lower part of its cgroup's path, mounted at the
// root, so every folder from the root down is tried.
func quota(root fs.FS) float64 {
	least := math.Inf(1)
	for line := range strings.Lines(readFile(root, "proc/self/cgroup")) {
		fields := strings.SplitN(strings.TrimSpace(line), ":", 3)
		if len(fields) < 3 || fields[1] != "" && !slices.Contains(strings.Split(fields[1], ","), "cpu") {
			continue
		}
		mount := path.Join("sys/fs/cgroup", fields[1])
		for group := path.Clean("/" + fields[2]); ; group = path.Dir(group) {
			least = min(least, quotaIn(root, path.Join(mount, group)))
			if group == "/" {
				break
			}
		}
	}
	return least
}

// quotaIn reads one cgroup's quota and period, from the one file of version 2 or the two of
// version 1. Version 2 writes no limit as "max", and version 1 as -1.
func quotaIn(root fs.FS, folder string) float64 {
	var fields []string
	for _, name := range []string{"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"} {
		fields = append(fields, strings.Fields(readFile(root, path.Join(folder, name)))...)
	}
	if len(fields) == 2 {
		allowed, _ := strconv.ParseFloat(fields[0], 64)
		period, _ := strconv.ParseFloat(fields[1], 64)
		if allowed > 0 && period > 0 {
			return allowed / period
		}
	}
	return math.Inf(1)
}

// readFile takes a file that cannot be read for an empty one.
func readFile(root fs.FS, name string) string {
	text, _ := fs.ReadFile(root, name)
	return string(text)
}
