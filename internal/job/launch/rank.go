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

	reports *os.File
	answers chan hang.Report // from the goroutine that reads reports
	lost    *rank            // the first peer that it lost; that goroutine's until it ends

	exited     bool
	status     int
	signal     unix.Signal // that killed it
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

// collect reads the status of a rank that has exited. It leaves the zombie, which
// keeps the id of the rank's process group from passing to a stranger.
func (r *rank) collect() {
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

// hangUp ends the goroutines that read a rank's sockets. Its last reports are
// still read.
func (r *rank) hangUp() {
	r.pmi.Close()
	if raw, err := r.reports.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { _ = unix.Shutdown(int(fd), unix.SHUT_RD) })
	}
}

// release frees all that is left of a rank that has exited.
func (r *rank) release() {
	closeAll(r.pmi, r.reports)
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

// condition is what the kernel says of a process that has not been collected.
type condition struct{ dying, stopped bool }

// inspect reads a process's state and flags, as proc(5) describes them.
func inspect(pid int) condition {
	const state, flags, pfExiting = 0, 6, 0x4
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	if len(fields) <= flags {
		return condition{}
	}
	bits, _ := strconv.ParseUint(fields[flags], 10, 64)
	return condition{dying: bits&pfExiting != 0, stopped: strings.EqualFold(fields[state], "T")}
}
