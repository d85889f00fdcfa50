package main

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/sys/pty"
)

// The keys that a terminal turns into signals or the end of input.
const (
	ctrlC         = "\x03"
	ctrlD         = "\x04"
	ctrlZ         = "\x1a"
	ctrlBackslash = "\x1c"
)

// A session is an interactive bash on a pseudo-terminal. In it, "weft" is this binary, and
// "./rank" is a bash script. Its prompt shows the status of the last command.
type session struct {
	t      *testing.T
	master *os.File
	screen []byte // what has been printed, and not yet expected
}

func newSession(t *testing.T, script string) *session {
	t.Parallel()
	dir := t.TempDir()
	self, err := os.Executable()
	require.NoError(t, err)
	require.NoError(t, os.Symlink(self, filepath.Join(dir, "weft")))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rank"), []byte(script), 0o600))

	master, terminal, err := pty.Open()
	require.NoError(t, err)
	defer terminal.Close()
	shell := exec.Command("bash", "--norc", "--noediting", "+o", "history", "-i")
	shell.Dir, shell.Stdin, shell.Stdout, shell.Stderr = dir, terminal, terminal, terminal
	shell.Env = append(os.Environ(), "PS1=<status $?>", "PROMPT_COMMAND=", "LC_ALL=C", "PATH="+dir+":"+os.Getenv("PATH"))
	shell.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	require.NoError(t, shell.Start())
	t.Cleanup(func() {
		master.Close() // The shell passes the hangup on to its jobs.
		_ = shell.Wait()
	})
	s := &session{t: t, master: master}
	s.expectStatus(0)
	return s
}

func (s *session) send(keys string) {
	_, err := s.master.WriteString(keys)
	require.NoError(s.t, err)
}

// expect waits for a regular expression to match, discards the screen up to the end of
// the match, and returns the submatches.
func (s *session) expect(pattern string) (groups []string) {
	s.t.Helper()
	re, chunk := regexp.MustCompile(pattern), make([]byte, 4096)
	require.NoError(s.t, s.master.SetReadDeadline(time.Now().Add(hangGuard)))
	for !re.Match(s.screen) {
		n, err := s.master.Read(chunk)
		require.NoError(s.t, err, "waiting for %q in:\n%s", pattern, s.screen)
		s.screen = append(s.screen, chunk[:n]...)
	}
	groups = re.FindStringSubmatch(string(s.screen))[1:]
	s.screen = s.screen[re.FindIndex(s.screen)[1]:]
	return groups
}

func (s *session) expectNumber(pattern string) int {
	s.t.Helper()
	n, err := strconv.Atoi(s.expect(pattern)[0])
	require.NoError(s.t, err)
	return n
}

func (s *session) expectStatus(status int) {
	s.t.Helper()
	require.Equal(s.t, status, s.expectNumber(`<status (\d+)>`))
}

// expectPids reads a line "pid P" from each of two ranks.
func (s *session) expectPids() []int {
	return []int{s.expectNumber(`pid (\d+)\r`), s.expectNumber(`pid (\d+)\r`)}
}

func (s *session) ioctl(f func(fd int) error) {
	raw, err := s.master.SyscallConn()
	require.NoError(s.t, err)
	require.NoError(s.t, raw.Control(func(fd uintptr) { require.NoError(s.t, f(int(fd))) }))
}

func (s *session) resize(rows, columns uint16) {
	s.ioctl(func(fd int) error {
		return unix.IoctlSetWinsize(fd, unix.TIOCSWINSZ, &unix.Winsize{Row: rows, Col: columns})
	})
}

func (s *session) awaitForeground(group int) {
	var foreground uint32
	for deadline := time.Now().Add(hangGuard); int(foreground) != group; time.Sleep(time.Millisecond) {
		require.True(s.t, time.Now().Before(deadline), "group %d has the foreground, not %d", foreground, group)
		s.ioctl(func(fd int) (err error) {
			foreground, err = unix.IoctlGetUint32(fd, unix.TIOCGPGRP)
			return err
		})
	}
}

// rankZeroOnly starts a script in which the other ranks have nothing to do.
const rankZeroOnly = "[ $PMI_RANK = 0 ] || exit 0; "

func TestAPromptIsShownAndAnsweredAtATerminal(t *testing.T) {
	for _, command := range []string{
		"weft run -n 1 bash rank",
		"weft run -n 2 bash rank",
		"weft run -n 2 bash rank | cat",
		"weft run -n 2 timeout 600 bash rank", // This wrapper does not stop with its child.
		"weft run -n 2 weft run -n 1 bash -c '[ -t 0 ] || exit 0; . ./rank'",
		"stty tostop; weft run -n 2 bash rank",
	} {
		t.Run(command, func(t *testing.T) {
			s := newSession(t, rankZeroOnly+`printf 'n? '; read -r a; read -r _ || printf 'end; m? '; read -r b; echo "sum $((a+b))"`)
			s.send(command + "\n")
			s.expect(`n\? `)
			s.send("20\n" + ctrlD) // Input goes on after an end of file.
			s.expect(`end`)
			s.send("3\n")
			s.expect("sum 23")
			s.expectStatus(0)
		})
	}
}

func TestWhatIsTypedAheadIsLeftForTheShell(t *testing.T) {
	s := newSession(t, rankZeroOnly+`echo started; read -r a; echo "got $a"`)
	s.send("weft run -n 2 bash rank\n")
	s.expect("started")
	s.send("one\necho $((6*7))\n")
	s.expect(`(?s)got one.*<status 0>42\r\n`)
}

func TestEachRankCanAskForAPasswordOnDevTTY(t *testing.T) {
	s := newSession(t, `exec </dev/tty; stty -echo; printf 'password: ' >/dev/tty; read -r word; stty echo; echo "${#word} letters"`)
	s.send("weft run -n 3 bash rank >out\n")
	for range 3 {
		require.NotContains(t, s.expect(`(?s)(.*?)password: `)[0], "secret")
		s.send("secret\n")
	}
	require.NotContains(t, s.expect(`(?s)(.*)<status 0>`)[0], "secret")
	s.send("cat out\n")
	s.expect("(6 letters\r\n){3}")
}

func TestAnyRankCanReadDevTTYUnderAWrapperThatDoesNotStop(t *testing.T) {
	s := newSession(t, `[ $PMI_RANK = 1 ] || exit 0; echo started; read -r a </dev/tty; echo "got $a"`)
	s.send("weft run -n 2 timeout 600 bash rank\n")
	s.expect("started")
	s.send("word\n")
	s.expect("got word")
	s.expectStatus(0)
}

// The rank writes to the terminal itself, so no stream shows that its child still runs.
func TestTheChildOfASingleRankHasItsGraceAtATerminal(t *testing.T) {
	s := newSession(t, `weft=$PPID; (trap 'trap "" TERM; sleep 0.2; echo saved; exit' TERM; kill $weft; while :; do sleep 0.05; done); true`)
	s.send("weft run -n 1 --grace 1h bash rank\n")
	require.Contains(t, s.expect(`(?s)(.*)<status 143>`)[0], "saved")
}

func TestEchoComesBackWhenARankIsKilled(t *testing.T) {
	s := newSession(t, rankZeroOnly+`stty -echo; kill -KILL $$`)
	s.send("weft run -n 2 bash rank\n")
	s.expectStatus(137)
	s.send("stty -a\n")
	require.Equal(t, " ", s.expect(`(.)echo echoe`)[0])
}

func TestAProgressLineIsShownWhileItIsRedrawn(t *testing.T) {
	for _, command := range []string{"weft run -n 2 bash rank", "weft run -n 2 bash rank 2>&1 | cat"} {
		t.Run(command, func(t *testing.T) {
			// The line never ends or pauses, and would take hours to fill a buffer.
			s := newSession(t, rankZeroOnly+`trap exit INT; while :; do printf '\rstep' >&2; sleep 0.01; done`)
			s.send(command + "\n")
			s.expect("\rstep\rstep")
			s.send(ctrlC)
			s.expect("<status")
		})
	}
}

func TestRanksWriteToATerminalOfTheWindowsSize(t *testing.T) {
	s := newSession(t, `size() { stty size <&2; }; [ -t 1 ] && size
		until [ "$winched" ]; do trap winched=1 WINCH; [ "$said" ] || echo ready; said=1; sleep 0.01; done; size`)
	s.resize(31, 97)
	s.send("weft run -n 2 bash rank\n")
	s.expect(`((31 97|ready)\r\n){4}`)
	s.resize(40, 120)
	s.expect("(40 120\r\n){2}")
	s.expectStatus(0)
}

func TestEveryByteReachesTheTerminalUnchanged(t *testing.T) {
	var want bytes.Buffer
	script := rankZeroOnly + "for i in {1..100}; do printf '"
	for b := range 128 {
		script += fmt.Sprintf(`\%03o`, b)
		want.WriteByte(byte(b))
	}
	s := newSession(t, script+`' >&$((1+i%2)); done; printf '\n'`)
	s.send("stty -opost; printf 'go%d' 1; weft run -n 2 bash rank\n")
	require.Equal(t, string(bytes.Repeat(want.Bytes(), 100))+"\n", s.expect(`(?s)go1(.*)weft: no rank`)[0])
}

// whoeverHasTheForeground runs a test twice on two ranks that do not end: once with weft in
// the terminal's foreground, and once with rank 0 there.
func whoeverHasTheForeground(t *testing.T, test func(t *testing.T, s *session)) {
	for name, script := range map[string]string{
		"weft": `echo "pid $$"; exec sleep 600`,
		"rank": `[ $PMI_RANK = 1 ] || stty -echo; echo "pid $$"; exec sleep 600`,
	} {
		t.Run(name, func(t *testing.T) { test(t, newSession(t, script)) })
	}
}

func TestCtrlCEndsEveryRankAndTheScriptThatRanThem(t *testing.T) {
	whoeverHasTheForeground(t, func(t *testing.T, s *session) {
		s.send("bash -c 'weft run -n 2 bash rank; exit 5'\n")
		pids := s.expectPids()
		awaitProgram(t, "sleep", pids...)
		s.send(ctrlC)
		s.expect("weft: the job was ended by SIGINT")
		s.expectStatus(130)
		awaitState(t, "Z", pids...)
	})
}

func TestCtrlZStopsEveryRankUntilBgOrFg(t *testing.T) {
	whoeverHasTheForeground(t, func(t *testing.T, s *session) {
		s.send("weft run -n 2 bash rank | cat\n")
		pids := s.expectPids()
		s.send(ctrlZ)
		s.expectStatus(128 + int(unix.SIGTSTP))
		awaitState(t, "T", pids...)
		s.send("bg\n")
		s.expectStatus(0)
		awaitState(t, "RS", pids...)
		s.send("kill %1\n")
		awaitState(t, "Z", pids...)
	})
}

func TestCtrlZWhileRanksStartDoesNotHang(t *testing.T) {
	s := newSession(t, `[ $PMI_RANK != 0 ] || echo first; exec sleep 600`)
	for range 3 {
		s.send("weft run -n 40 bash rank\n")
		s.expect("first")
		s.send(ctrlZ)
		s.expectStatus(128 + int(unix.SIGTSTP))
		s.send("kill -KILL %+\n")
		s.expectStatus(0)
	}
}

func TestAJobInTheBackgroundStopsOnlyToRead(t *testing.T) {
	s := newSession(t, rankZeroOnly+`read -r a; echo "got $a"`)
	s.send("weft run -n 2 true & wait $!\n")
	s.expectStatus(0)
	s.send("weft run -n 2 bash rank & wait $!\n")
	s.expectStatus(128 + int(unix.SIGTTIN))
	s.send("fg\nword\n")
	s.expect("got word")
	s.expectStatus(0)
}

func TestAStoppedJobThatNoShellControlsSaysSo(t *testing.T) {
	s := newSession(t, `echo "weft is $PPID."; until [ -e go ]; do sleep 0.01; done; read -r _ </dev/tty`)
	s.send("(weft run -n 1 bash rank &)\n")
	pid, _ := strconv.Atoi(s.expect(`(?s)weft is (\d+)\.`)[0])
	defer func() { require.NoError(t, unix.Kill(pid, unix.SIGKILL)) }()
	s.send(": >go\n")
	s.expect("rank 0 is stopped because it needs the terminal")
}

func TestCtrlBackslashStillReportsAfterARankHasReadTheTerminal(t *testing.T) {
	s := newSession(t, `[ $PMI_RANK = 1 ] || { read -r _; echo "weft is $PPID."; }; exec sleep 600`)
	s.send("weft run -n 2 bash rank\nline\n")
	s.awaitForeground(s.expectNumber(`weft is (\d+)\.`))
	s.send(ctrlBackslash)
	s.expect("the job is still running")
	s.send(ctrlC)
	s.expectStatus(130)
}

// awaitProgram waits until each process has executed the named program.
func awaitProgram(t *testing.T, name string, pids ...int) {
	for _, pid := range pids {
		require.Eventually(t, func() bool {
			comm, _ := os.ReadFile(fmt.Sprintf("/proc/%d/comm", pid))
			return string(comm) == name+"\n"
		}, hangGuard, time.Millisecond)
	}
}
