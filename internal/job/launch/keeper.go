package launch

import (
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"golang.org/x/sys/unix"
)

// keeperScript reads lines that list process groups until its input ends, which
// it does when we die. Then it kills those groups and removes the directory $1.
const keeperScript = `
trap '' HUP INT TERM
while read -r verb group; do
	case $verb in adopt) groups="$groups -$group" ;; *) groups= ;; esac
done
kill -s KILL -- $groups
[ -z "$1" ] || rm -rf -- "$1" || { sleep 1; rm -rf -- "$1"; }
`

// A keeper cleans up after a job. In case we are killed first, a shell stands by
// to do the same: the kernel's parent-death signal reaches only the ranks
// themselves, not their children or files.
type keeper struct {
	dir    string // of the built program, if any; set before start
	groups []int
	shell  *exec.Cmd
	orders io.WriteCloser
}

// start starts the shell, if it is not running.
func (k *keeper) start() (err error) {
	if k.shell != nil {
		return nil
	}
	shell := exec.Command("/bin/sh", "-c", keeperScript, "keeper", k.dir)
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of reach of what kills our group
	if k.orders, err = shell.StdinPipe(); err == nil {
		err = shell.Start()
	}
	if err != nil {
		return fmt.Errorf("cannot start the shell that cleans up after a killed job: %w", err)
	}
	k.shell = shell
	return nil
}

// adopt marks a process group for killing.
func (k *keeper) adopt(group int) {
	k.groups = append(k.groups, group)
	fmt.Fprintln(k.orders, "adopt", group)
}

// forget drops all groups, whose ids may now be reused.
func (k *keeper) forget() {
	k.groups = nil
	fmt.Fprintln(k.orders, "forget")
}

// sweep cleans up, and sends the shell away. A second call does nothing.
func (k *keeper) sweep() {
	for _, group := range k.groups {
		_ = unix.Kill(-group, unix.SIGKILL)
	}
	if k.dir != "" {
		os.RemoveAll(k.dir)
	}
	if k.shell != nil {
		_ = k.shell.Process.Kill()
		_ = k.shell.Wait()
	}
	*k = keeper{}
}
