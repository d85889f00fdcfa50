package launch

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/hang"
)

// A rank is one process of a job.
type rank struct {
	id      int           // in the whole job
	index   int           // among the ranks that this host has started
	server  *pmiServer    // of its world
	world   *spawned      // is nil unless it was spawned
	retired chan struct{} // closed once a spawned rank has been freed
	pid     int
	pidfd   int
	pmi     *os.File
	replies chan reply // to the goroutine that serves pmi
	phase   phase

	monitor *os.File
	reports chan hang.Report // from the goroutine that reads monitor
	lost    int              // the first peer that it lost, or monitor.NoRank; only that goroutine may use it until it ends
	saving  saving

	debugged   bool
	stopSignal unix.Signal // SIGTTIN or SIGTTOU, while it waits for the terminal

	disconnected bool // It has aborted, or broken the rules of PMI.
	exited       bool
	status       int
	signal       unix.Signal // the signal that killed it, if any
	terminated   bool        // we ended it, so how it ends is no failure of its own
	failure      *failure
}

// name is for messages.
func (r *rank) name() string {
	if r.world != nil {
		return fmt.Sprint("spawned rank ", r.id)
	}
	return fmt.Sprint("rank ", r.id)
}

// readStatus reads the status of a rank that has exited. It leaves the zombie, which
// keeps the id of the rank's process group from being given to another process.
func (r *rank) readStatus() {
	status, err := waitChild(unix.P_PID, r.pid, unix.WEXITED|unix.WNOWAIT)
	r.exited, r.status, r.signal = true, status.exitCode, status.signal
	switch {
	case err != nil:
		r.status = StatusFailure
	case r.signal != 0:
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
	_, _ = waitChild(unix.P_PID, r.pid, unix.WEXITED)
}

// signalGroup sends a signal to the rank and its children.
func (r *rank) signalGroup(sig unix.Signal) { _ = unix.Kill(-r.pid, sig) }
