package boot

import (
	"fmt"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestTheLauncherIsFoundPastWrappers(t *testing.T) {
	const asRank = "WEFT_TEST_PRINT_LAUNCHER"
	if os.Getenv(asRank) != "" {
		fmt.Printf("launcher %d\n", LauncherPID())
		return
	}
	const wrapper = `"$@"; true`
	rank := []string{os.Args[0], "-test.run=^" + t.Name() + "$"}
	for name, c := range map[string]struct {
		variable string
		before   []string
		isShell  bool // The first shell is the launcher, and not this process.
	}{
		"no wrapper":        {"PMI_RANK=3", nil, false},
		"one":               {"PMIX_RANK=3", []string{"sh", "-c", wrapper, "sh"}, false},
		"two":               {"SLURM_PROCID=3", []string{"sh", "-c", wrapper, "sh", "sh", "-c", wrapper, "sh"}, false},
		"an inner launcher": {"SLURM_PROCID=3", []string{"sh", "-c", "PMI_RANK=0 " + wrapper, "sh"}, true},
		"no launcher":       {"HOME=/", []string{"sh", "-c", wrapper, "sh"}, true},
	} {
		argv := append(c.before, rank...)
		cmd := exec.CommandContext(t.Context(), argv[0], argv[1:]...)
		cmd.Env = []string{"PATH=" + os.Getenv("PATH"), asRank + "=1", c.variable}
		out, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", out)
		want := os.Getpid()
		if c.isShell {
			want = cmd.Process.Pid
		}
		require.Contains(t, string(out), fmt.Sprintf("launcher %d\n", want), name)
	}
}
