package launch

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// cleanupScript reads lines that list process groups until its input ends, which
// it does when we die. Then it kills those groups and removes the directory $1.
const cleanupScript = `
trap '' HUP INT TERM
while read -r verb group; do
	case $verb in add) groups="$groups -$group" ;; *) groups=$group ;; esac
done
kill -s KILL -- $groups
[ -z "$1" ] || rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
`

// A cleaner cleans up after a job. In case we are killed first, a shell process waits
// to do the same: the kernel's parent-death signal reaches only the ranks
// themselves, not their children or files.
type cleaner struct {
	dir        string // holds the built program, if any, and is set before start
	groups     []int
	shell      *exec.Cmd
	shellInput io.WriteCloser
}

// start starts the shell, if it is not running. A container's image may have none, and can do
// without, since what is left in a container ends with it.
func (c *cleaner) start() (err error) {
	if _, err := os.Stat("/bin/sh"); c.shell != nil || errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	shell := exec.Command("/bin/sh", "-c", cleanupScript, "weft-cleanup", c.dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // A signal to our group must not reach it.
	if c.shellInput, err = shell.StdinPipe(); err == nil {
		err = startCommand(shell)
	}
	if err != nil {
		return fmt.Errorf("cannot start the shell that cleans up after a killed job: %w", err)
	}
	c.shell = shell
	return nil
}

// addGroup marks a process group for killing.
func (c *cleaner) addGroup(group int) {
	c.groups = append(c.groups, group)
	c.tell(fmt.Sprint("add ", group))
}

// removeGroup drops a group, whose id may now be reused.
func (c *cleaner) removeGroup(group int) {
	c.groups = slices.DeleteFunc(c.groups, func(other int) bool { return other == group })
	line := []byte("reset")
	for _, group := range c.groups {
		line = fmt.Append(line, " -", group)
	}
	c.tell(string(line))
}

func (c *cleaner) tell(line string) {
	if c.shell != nil {
		fmt.Fprintln(c.shellInput, line)
	}
}

// clean kills the groups, removes the directory and ends the shell. A second call does nothing.
func (c *cleaner) clean() {
	for _, group := range c.groups {
		_ = unix.Kill(-group, unix.SIGKILL)
	}
	if c.dir != "" {
		os.RemoveAll(c.dir)
	}
	if c.shell != nil {
		_ = c.shell.Process.Kill()
		_ = c.shell.Wait()
	}
	*c = cleaner{}
}
