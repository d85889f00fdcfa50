// Package affinity reads and sets the CPUs on which a thread may run, on a host of any size.
package affinity

import (
	"os"

	"golang.org/x/sys/unix"
)

// maxCPUs is the most that Linux can be built for. The kernel refuses to fill a mask that is too
// short for all the CPUs that the host could have, and a [unix.CPUSet] holds only 1024.
const maxCPUs = 8192

// Get returns the CPUs of a process in ascending order, or those of this thread if pid is zero.
func Get(pid int) ([]int, error) {
	mask := unix.NewCPUSet(maxCPUs)
	if err := unix.SchedGetaffinityDynamic(pid, mask); err != nil {
		return nil, os.NewSyscallError("sched_getaffinity", err)
	}
	return listOf(mask), nil
}

// Set binds this thread to some CPUs.
func Set(cpus []int) error { return unix.SchedSetaffinityDynamic(0, maskOf(cpus)) }

func listOf(mask unix.CPUSetDynamic) []int {
	cpus := make([]int, 0, mask.Count())
	for cpu := 0; len(cpus) < cap(cpus); cpu++ {
		if mask.IsSet(cpu) {
			cpus = append(cpus, cpu)
		}
	}
	return cpus
}

func maskOf(cpus []int) unix.CPUSetDynamic {
	mask := unix.NewCPUSet(maxCPUs)
	for _, cpu := range cpus {
		mask.Set(cpu)
	}
	return mask
}
