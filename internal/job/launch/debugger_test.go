package launch

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestADebuggersCommandYieldsTheProgramForTheOtherRanks(t *testing.T) {
	t.Chdir(t.TempDir())
	require.NoError(t, os.WriteFile("here", nil, 0o600))
	for typed, want := range map[string]struct{ others, debugged string }{
		"dlv exec ./p":                         {"./p", "dlv exec ./p --"},
		"dlv exec here a":                      {"./here a", "dlv exec ./here -- a"},
		"dlv exec ./p -- -n 1 -- x":            {"./p -n 1 -- x", "dlv exec ./p -- -n 1 -- x"},
		"/bin/dlv --init exec exec ./p --log":  {"./p", "/bin/dlv exec --init exec --log ./p --"},
		"dlv debug":                            {".", "dlv exec . --"},
		"dlv debug -l :1 --headless ./p -- -v": {"./p -v", "dlv exec -l :1 --headless ./p -- -v"},
		"gdb here":                             {"./here", "gdb --args ./here"},
		"gdb ./p -ex run --tty=x":              {"./p", "gdb -ex run --tty=x --args ./p"},
		"gdb -q -x f --args p -x --args":       {"p -x --args", "gdb -q -x f --args p -x --args"},
	} {
		d, program, err := splitDebugger(strings.Fields(typed))
		require.NoError(t, err, typed)
		require.Equal(t, want.others, strings.Join(program, " "), typed)
		require.Equal(t, want.debugged, strings.Join(d.wrap(program), " "), typed)
	}
	for typed, cure := range map[string]string{
		"dlv": "dlv exec PROGRAM", "dlv exec": "dlv exec PROGRAM", "dlv exec -- a": "dlv exec PROGRAM", "dlv attach 1": "dlv exec PROGRAM",
		"dlv debug --build-flags=-race": "GOFLAGS",
		"gdb -ex":                       "--args PROGRAM", "gdb --args": "--args PROGRAM", "gdb ./p input": "--args PROGRAM",
	} {
		_, _, err := splitDebugger(strings.Fields(typed))
		require.ErrorContains(t, err, cure, typed)
	}
}
