package launch

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/hang"
)

// A rank is one process of a job.
type rank struct {
	id, pid int
	pidfd   int
	pmi     *os.File
	replies chan reply // to the goroutine that serves pmi
	phase   phase

	monitor *os.File
	reports chan hang.Report // from the goroutine that reads monitor
	lost    *rank            // the first peer that it lost; only that goroutine may use it until it ends

	exited     bool
	status     int
	signal     unix.Signal // the signal that killed it, if any
	terminated bool        // we ended it, so how it ends is no failure of its own
	failure    *failure
}

// childInfo is the kernel's siginfo_t for SIGCHLD, whose fields x/sys hides.
type childInfo struct {
	_      [3]int32
	_      [0]uintptr // the union is aligned as a pointer is
	_, _   int32      // pid and uid
	status int32
}

// readStatus reads the status of a rank that has exited. It leaves the zombie, which
// keeps the id of the rank's process group from being given to another process.
func (r *rank) readStatus() {
	const cldExited = 1
	var info unix.Siginfo
	err := ignoringEINTR(func() error { return unix.Waitid(unix.P_PID, r.pid, &info, unix.WEXITED|unix.WNOWAIT, nil) })
	r.exited, r.status = true, int((*childInfo)(unsafe.Pointer(&info)).status)
	switch {
	case err != nil:
		r.status = StatusFailure
	case info.Code != cldExited:
		r.signal = unix.Signal(r.status)
		r.status = signalStatus(r.signal)
	}
}

// disconnect ends the goroutines that read a rank's sockets. Its last reports are
// still read.
func (r *rank) disconnect() {
	r.pmi.Close()
	if raw, err := r.monitor.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RD) })
	}
}

// release frees all that is left of a rank that has exited.
func (r *rank) release() {
	closeAll(r.pmi, r.monitor)
	unix.Close(r.pidfd)
	_ = ignoringEINTR(func() error { return unix.Waitid(unix.P_PID, r.pid, nil, unix.WEXITED, nil) })
}

func ignoringEINTR(call func() error) error {
	for {
		if err := call(); !errors.Is(err, unix.EINTR) {
			return err
		}
	}
}

// processState is what the kernel says of a process that has not been waited for.
type processState struct{ dying, stopped bool }

// readProcessState reads a process's state and flags, as proc(5) describes them.
func readProcessState(pid int) processState {
	const state, flags, pfExiting = 0, 6, 0x4
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= flags {
		return processState{}
	}
	bits, _ := strconv.ParseUint(fields[flags], 10, 64)
	return processState{dying: bits&pfExiting != 0, stopped: strings.EqualFold(fields[state], "T")}
}
