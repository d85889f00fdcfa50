package boot

import (
	"fmt"
	"log/slog"
	"os"
	"strings"

	"github.com/weft-hpc/weft/internal/job/rendezvous"
	"github.com/weft-hpc/weft/internal/job/settings"
)

// startMarks are the variables which suggest that this process was started as one of several,
// with the least value that does, and what such a start lacks.
var startMarks = []struct {
	variable string
	least    int
	cure     string
}{
	{settings.EnvSize, 2, "WEFT_RENDEZVOUS=HOST:PORT, where rank 0 is to listen, and WEFT_TOKEN"},
	{rendezvous.EnvWorldSize, 2, "WEFT_RENDEZVOUS=env and WEFT_TOKEN"},
	{rendezvous.EnvCompletionIndex, 0, "WEFT_RENDEZVOUS=HOST:PORT, where rank 0 is to listen, WEFT_SIZE and WEFT_TOKEN"},
}

// StartMark returns an entry of the environment which suggests that this process is one of
// several, and what a rank would have to set to join them. Both are empty if there is none,
// or if an ancestor of this process has joined them already.
func StartMark() (entry, cure string) {
	for _, mark := range startMarks {
		if envCount(mark.variable) >= mark.least && !strings.Contains(os.Getenv(envJoined), markIdentity(mark.variable)) {
			return envEntry(mark.variable), mark.cure
		}
	}
	return "", ""
}

// warnOfMarks tells a process that runs alone how to join the others that it seems to have.
// It is no error, since independent tasks are started in the same ways.
func warnOfMarks() {
	if entry, cure := StartMark(); entry != "" {
		slog.Warn(fmt.Sprintf("weft: %s suggests a job of several ranks, but this process runs alone. To join the others, set %s", entry, cure))
	}
}

func markIdentity(variable string) string { return "[" + envEntry(variable) + "]" }
