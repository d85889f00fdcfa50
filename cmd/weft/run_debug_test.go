package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/test/scenario"
)

// fakeGDB takes shell commands at a prompt, and "run" among them. Like gdb, it outlives Ctrl-C.
const fakeGDB = `#!/bin/bash
shift
trap 'echo interrupted' INT
while printf '(gdb) ' && read -r line; do
	if [ "$line" = run ]; then "$@"; else eval "$line"; fi
done
`

const gdbPrompt = `\(gdb\) `

// debugAtATerminal types a command in which PROGRAM stands for a scenario under fakeGDB.
func debugAtATerminal(t *testing.T, command, name string) *session {
	s := newSession(t, fakeGDB)
	s.send("install rank gdb\n")
	s.expectStatus(0)
	s.send(strings.Replace(command, "PROGRAM", "gdb --args "+strings.Join(scenario.Argv(name), " "), 1) + "\n")
	s.expect(gdbPrompt)
	return s
}

// withOnPath gives a process a script among its commands.
func withOnPath(t *testing.T, p *process, name, script string) *process {
	dir := t.TempDir()
	// A file that this process had open for writing could still be busy in another test's child.
	install := weft(t, "run", "-n", "1", "install", "/dev/stdin", filepath.Join(dir, name))
	install.Stdin = strings.NewReader(script)
	install.requireExit(t, 0)
	p.Env = append(p.Environ(), "PATH="+dir+":"+os.Getenv("PATH"))
	return p
}

func TestADebuggedRankHasTheTerminalAndItsKeysAndNoTimeLimit(t *testing.T) {
	s := debugAtATerminal(t, "stty tostop; WEFT_INIT_TIMEOUT=1ms weft run -n 3 --debug 2 --timeout 1ms PROGRAM", "hello")
	s.send("[ -t 1 ] && sh -c 'echo rank-$PMI_RANK; exec sleep 600'\n")
	s.expect("rank-2")
	s.send(ctrlC)
	s.expect(`(?s)interrupted.*` + gdbPrompt)
	s.send(ctrlZ)
	s.expectStatus(128 + int(unix.SIGTSTP))
	s.send("fg\nrun\n")
	for range 3 {
		s.expect(`rank \d of 3`)
	}
	s.send("run\n")
	s.expect("start the job again")
	s.send("stty -echo; exit 0\n")
	s.expectStatus(0)
	s.send("stty -a\n")
	s.expect(`(?s) echo echoe.* tostop`)
}

func TestADebuggerOutlivesAnotherRanksFailureButNotASignalToWeft(t *testing.T) {
	for _, ending := range []string{"exit 0", "kill $PPID; exec sleep 600"} {
		t.Run(ending, func(t *testing.T) {
			s := debugAtATerminal(t, "weft run -n 3 --debug 0 --grace 0 PROGRAM", "exit")
			s.send("run\n")
			s.expect("rank 0 is being debugged, and the job ends when you quit it")
			s.send("echo $((6*7))-alive\n")
			s.expect("42-alive")
			s.send(ending + "\n")
			s.expect("weft: rank 1 exited with status 3\r")
			s.expectStatus(3)
		})
	}
}

func TestQuittingTheDebuggerEarlyEndsTheJob(t *testing.T) {
	s := debugAtATerminal(t, "weft run -n 2 --debug 1 PROGRAM", "hello")
	s.send("exit 0\n")
	s.expect("rank 1 had not called Init when its debugger quit")
	s.expectStatus(1)
}

func TestRankZeroReadsAPipeWhileTheDebuggedRankReadsTheTerminal(t *testing.T) {
	s := newSession(t, `read -r word; echo "$PMI_RANK read $word"`)
	s.send("echo piped | weft run -n 2 --debug 1 bash rank\n")
	s.expect("0 read piped")
	s.send("typed\n")
	s.expect("1 read typed")
	s.expectStatus(0)
}

func TestOnlyTheNodeOfTheDebuggedRankRunsTheDebugger(t *testing.T) {
	nodes := asNodes(t, 2, append([]string{"--debug", "3", "gdb", "--args"}, scenario.Argv("hello")...)...)
	withOnPath(t, nodes[1], "gdb", fakeGDB).Stdin = strings.NewReader("echo debugging $PMI_RANK\nrun\nexit 0\n")
	output := requireEnd(t, nodes, 0, "")
	require.Equal(t, 4, strings.Count(output, " of 4\n"), output)
	require.Contains(t, output, "debugging 3\n")
}

func TestAPackageToDebugIsBuiltWithoutOptimization(t *testing.T) {
	p := weft(t, "run", "-n", "2", "--debug", "0", ".")
	withOnPath(t, p, "go", "#!/bin/sh\necho \"$@\" >&2; exit 1\n")
	require.Contains(t, p.requireExit(t, 1).stderr.String(), " -gcflags=all=-N -l -- ./.\n")
}

func TestDebugRefusesWhatItCannotDo(t *testing.T) {
	for args, want := range map[string]string{
		"--debug 2 true":         "the job's ranks are 0 to 1",
		"--debug -1 true":        "the job's ranks are 0 to 1",
		"--debug gdb true":       "the number of a rank",
		"--debug 0 dlv attach 1": "dlv exec PROGRAM",
	} {
		require.Contains(t, weft(t, strings.Fields("run -n 2 "+args)...).requireExit(t, 2).stderr.String(), want)
	}
	require.Contains(t, weft(t, "run", "-n", "2", "--debug", "0", "/none/gdb", "true").requireExit(t, 127).lastLine(), "/none/gdb")
	require.Contains(t, asNodes(t, 2, "--debug", "4", "true")[0].requireExit(t, 2).lastLine(), "0 to 3")
}
