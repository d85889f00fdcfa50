package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A childStatus says how a child has exited or stopped.
type childStatus struct {
	pid      int         // is 0 if WNOHANG found nothing to report
	exitCode int         // is valid if signal is 0
	signal   unix.Signal // the signal that killed or stopped the child
}

// childInfo is the kernel's siginfo_t for SIGCHLD, whose fields x/sys hides.
type childInfo struct {
	_      [3]int32
	_      [0]uintptr // The union is aligned as a pointer is.
	pid, _ int32
	status int32
}

// waitChild calls waitid(2).
func waitChild(idType, id, options int) (childStatus, error) {
	const cldExited = 1
	var info unix.Siginfo
	err := ignoringEINTR(func() error { return unix.Waitid(idType, id, &info, options, nil) })
	child := (*childInfo)(unsafe.Pointer(&info))
	if info.Code == cldExited {
		return childStatus{pid: int(child.pid), exitCode: int(child.status)}, err
	}
	return childStatus{pid: int(child.pid), signal: unix.Signal(child.status)}, err
}

// nextStoppedChild returns a child that has stopped since it was last returned, or 0.
func nextStoppedChild() (pid int, sig unix.Signal) {
	status, _ := waitChild(unix.P_ALL, 0, unix.WSTOPPED|unix.WNOHANG)
	return status.pid, status.signal
}

// guardForks protects the starting of children until stop is called. A new child is in our
// process group for a moment, where Ctrl-Z can reach it. It then stops before it executes
// its program, and the thread that started it would wait for ever. So another thread
// continues such children. The signal reached us too, and is acted on afterwards.
func guardForks() (stop func()) {
	ticker, stopping := time.NewTicker(10*time.Millisecond), make(chan struct{})
	stopped := inBackground(func() {
		for {
			select {
			case <-stopping:
				return
			case <-ticker.C:
				continueStoppedChildren()
			}
		}
	})
	return func() {
		ticker.Stop()
		close(stopping)
		<-stopped
	}
}

// continueStoppedChildren continues the children that the terminal has stopped. One that
// still needs the terminal stops again, and is reported again.
func continueStoppedChildren() {
	var groups []int
	for pid, sig := nextStoppedChild(); pid != 0; pid, sig = nextStoppedChild() {
		if group, err := unix.Getpgid(pid); err == nil && sig != unix.SIGSTOP {
			groups = append(groups, group)
		}
	}
	for _, group := range groups {
		_ = unix.Kill(-group, unix.SIGCONT)
	}
}

// startCommand starts a child under [guardForks].
func startCommand(cmd *exec.Cmd) error {
	defer guardForks()()
	return cmd.Start()
}

func ignoringEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// processState is what the kernel says of a process that has not been waited for.
type processState struct {
	dying, stopped bool
	resistsStop    bool // It ignores or catches SIGTTIN or SIGTTOU.
}

// readProcessState reads a process's state and flags, as proc(5) describes them.
func readProcessState(pid int) processState {
	const state, flags, ignored, caught = 0, 6, 30, 31 // fields, counted from the one after the name
	const pfExiting, terminalStops = 0x4, 1<<(unix.SIGTTIN-1) | 1<<(unix.SIGTTOU-1)
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= caught {
		return processState{}
	}
	has := func(field int, mask uint64) bool {
		bits, _ := strconv.ParseUint(fields[field], 10, 64)
		return bits&mask != 0
	}
	return processState{
		dying:       has(flags, pfExiting),
		stopped:     strings.EqualFold(fields[state], "T"),
		resistsStop: has(ignored, terminalStops) || has(caught, terminalStops),
	}
}

// anyProcessIn reports whether a process still runs in the group of one of the ranks. A
// signal cannot tell, because each rank stays in its group as a zombie.
func anyProcessIn(rankByPid map[int]*rank) bool {
	entries, _ := os.ReadDir("/proc")
	return slices.ContainsFunc(entries, func(entry os.DirEntry) bool {
		pid, err := strconv.Atoi(entry.Name())
		if err != nil {
			return false
		}
		group, _ := unix.Getpgid(pid)
		return rankByPid[group] != nil && !readProcessState(pid).dying
	})
}
