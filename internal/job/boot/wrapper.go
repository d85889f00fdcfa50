package boot

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/internal/job/settings"
)

// LauncherPID returns the process that started this rank. It looks past wrappers, such as a
// script that does not exec its program, which started as the same rank as this process did.
func LauncherPID() int {
	pid, mine := os.Getppid(), rankVariables(os.Getpid())
	for len(mine) > 0 && slices.Equal(rankVariables(pid), mine) {
		pid = parentOf(pid)
	}
	return pid
}

// rankVariables returns those of the variables that a process started with which tell one rank
// from another. It returns none for a process that cannot be read.
func rankVariables(pid int) []string {
	environ, _ := os.ReadFile(fmt.Sprintf("/proc/%d/environ", pid))
	entries := slices.DeleteFunc(strings.Split(string(environ), "\x00"), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return !slices.Contains([]string{pmi.EnvFD, envNamespace, settings.EnvRank}, name) &&
			!slices.ContainsFunc(launchers, func(l launcher) bool { return l.rank == name })
	})
	slices.Sort(entries)
	return entries
}
