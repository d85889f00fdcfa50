package launch

import (
	"fmt"
	"io"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"golang.org/x/sys/unix"
)

// A probe is an idle shell in a rank's process group. The terminal signals whole groups,
// so the probe's wait status tells us of a signal even if the rank catches or ignores it.
// It exits when its input ends, so it never outlives us.
type probe struct {
	shell      *exec.Cmd
	input      io.Closer
	stopSignal unix.Signal // the signal that stopped it, once that report has been taken
}

// startKeyProbe starts a probe that Ctrl-C kills and Ctrl-Z stops.
func startKeyProbe(r *rank) (*probe, error) { return startProbe(r, []unix.Signal{unix.SIGQUIT}) }

// startStopProbe starts a probe that only SIGTTIN and SIGTTOU affect. We cannot wait for
// the children of a rank, and a wrapper such as timeout(1) does not stop with its child.
func startStopProbe(r *rank) (*probe, error) {
	return startProbe(r, append(forwardedSignals(), unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT, unix.SIGTSTP))
}

func startProbe(r *rank, ignored []unix.Signal) (*probe, error) {
	var numbers []string
	for _, sig := range ignored {
		numbers = append(numbers, strconv.Itoa(int(sig)))
	}
	shell := exec.Command("/bin/sh", "-c", "trap '' "+strings.Join(numbers, " ")+"; read -r _", "weft-probe")
	shell.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: r.pid}
	input, err := shell.StdinPipe()
	if err == nil {
		err = startCommand(shell)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot start the shell that watches rank %d's use of the terminal: %w", r.id, err)
	}
	return &probe{shell: shell, input: input}, nil
}

func (p *probe) pid() int { return p.shell.Process.Pid }

// signaled reports whether a signal has stopped or killed the probe.
func (p *probe) signaled() bool {
	status, _ := waitChild(unix.P_PID, p.pid(), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT)
	return p.stopSignal != 0 || status.pid != 0
}

// end ends the probe, and returns the signal that had stopped or killed it, or 0. It
// lets the probe exit by itself, so that a signal that is still pending takes effect.
func (p *probe) end() unix.Signal {
	defer p.kill()
	p.input.Close()
	if p.stopSignal != 0 {
		return p.stopSignal
	}
	status, _ := waitChild(unix.P_PID, p.pid(), unix.WEXITED|unix.WSTOPPED|unix.WNOWAIT)
	return status.signal
}

func (p *probe) kill() {
	_ = p.shell.Process.Kill()
	_ = p.shell.Wait()
}
