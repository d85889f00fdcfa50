package boot

import (
	"os"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/internal/job/pmi"
	"github.com/weft-hpc/weft/internal/job/settings"
	"github.com/weft-hpc/weft/internal/job/spawn"
)

// envJoined holds the identity of each launcher's claim on an ancestor of this process
// that joined a job. Those variables cannot be cleared, because programs and their
// children read them, as to choose a GPU.
const envJoined = "_WEFT_JOINED"

// protocolVariables are those that would make a child of a rank try to join its job.
var protocolVariables = []string{
	pmi.EnvFD, pmi.EnvRank, pmi.EnvSize, "PMI_PORT", pmi.EnvLocalAddr, pmi.EnvSpawned, spawn.EnvParent,
	envNamespace, "PMIX_RANK", "OMPI_COMM_WORLD_SIZE",
}

// hideFromChildren changes the environment so that no child takes itself for this rank.
func hideFromChildren() {
	for _, name := range protocolVariables {
		os.Unsetenv(name)
	}
	settings.UnsetRendezvous()
	joined := ""
	for _, mark := range startMarks {
		if os.Getenv(mark.variable) != "" {
			joined += markIdentity(mark.variable)
		}
	}
	for i := range launchers {
		if l := &launchers[i]; os.Getenv(l.rank) != "" || os.Getenv(l.size) != "" {
			joined += l.identity()
		}
	}
	os.Setenv(envJoined, joined)
}

// envEntry returns a variable as NAME=value.
func envEntry(name string) string { return name + "=" + os.Getenv(name) }

// envCount returns the number in a variable, or -1 if it holds none.
func envCount(name string) int {
	n, err := strconv.ParseUint(strings.TrimSpace(os.Getenv(name)), 10, 31)
	if err != nil {
		return -1
	}
	return int(n)
}
