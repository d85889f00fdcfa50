package launch

import (
	"os"
	"os/signal"

	"golang.org/x/sys/unix"
)

// NotifySignals catches the signals that a launcher passes on, for
// [Options.Signals]. Ranks are outside the terminal's foreground process group, so
// even Ctrl-C and Ctrl-Z reach them only this way.
func NotifySignals() (signals <-chan os.Signal, stop func()) {
	passed := []os.Signal{
		unix.SIGINT, unix.SIGTERM, unix.SIGHUP, unix.SIGQUIT,
		unix.SIGUSR1, unix.SIGUSR2, unix.SIGTSTP, unix.SIGCONT,
	}
	c := make(chan os.Signal, len(passed))
	for _, sig := range passed {
		if sig != unix.SIGHUP || !signal.Ignored(sig) { // as under nohup
			signal.Notify(c, sig)
		}
	}
	return c, func() { signal.Stop(c) }
}

func endsJob(sig os.Signal) bool {
	return sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP
}

// signaled passes a signal on. It sets no deadline, since ranks may take their
// time over a checkpoint.
func (j *job) signaled(sig unix.Signal) {
	switch {
	case sig == unix.SIGQUIT:
		j.startHangReport()
	case sig == unix.SIGTSTP:
		j.signalAll(sig)
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
	case sig == unix.SIGINT && j.interrupted == sig:
		j.record(signalStatus(sig), interruption(sig))
		j.signalAll(unix.SIGKILL)
	case endsJob(sig):
		j.interrupted = sig
		j.signalAll(sig)
		j.signalAll(unix.SIGCONT) // a stopped rank would never see it
	default:
		j.signalAll(sig)
	}
}

func (j *job) signalAll(sig unix.Signal) {
	for _, r := range j.ranks {
		_ = unix.Kill(-r.pid, sig)
	}
}
