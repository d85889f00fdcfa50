package launch

import (
	"os"
	"os/signal"
	"time"

	"golang.org/x/sys/unix"
)

// forwardedSignals lists the signals that mean nothing to us and go to the ranks as they
// are. Batch systems use them to warn of a limit. SIGURG and SIGPROF are missing because
// Go's runtime sends them to itself.
func forwardedSignals() []unix.Signal {
	const firstRealTime, lastRealTime = 35, 64 // C libraries keep 32 to 34.
	signals := []unix.Signal{unix.SIGUSR1, unix.SIGUSR2, unix.SIGALRM, unix.SIGVTALRM, unix.SIGXCPU, unix.SIGPWR}
	for sig := unix.Signal(firstRealTime); sig <= lastRealTime; sig++ {
		signals = append(signals, sig)
	}
	return signals
}

// NotifySignals catches the signals that a launcher acts on, for [Options.Signals].
// Ranks are outside the terminal's foreground process group, so even Ctrl-C and Ctrl-Z
// reach them only this way.
func NotifySignals() (signals <-chan os.Signal, stop func()) {
	caught := append(forwardedSignals(),
		unix.SIGINT, unix.SIGTERM, unix.SIGQUIT, unix.SIGCONT, unix.SIGWINCH, unix.SIGTTIN, unix.SIGTTOU)
	// These stay ignored, as SIGHUP is under nohup and SIGTSTP inside a shell's $(...).
	for _, sig := range []unix.Signal{unix.SIGHUP, unix.SIGTSTP} {
		if !isIgnored(sig) {
			caught = append(caught, sig)
		}
	}
	c := make(chan os.Signal, len(caught))
	for _, sig := range caught {
		signal.Notify(c, sig)
	}
	return c, func() {
		signal.Stop(c)
		signal.Ignore(unix.SIGTTOU) // Go would go on catching it, and retry a refused write for ever.
	}
}

func endsJob(sig os.Signal) bool {
	return sig == unix.SIGINT || sig == unix.SIGTERM || sig == unix.SIGHUP
}

// signaled acts on a signal to this process.
func (j *job) signaled(sig unix.Signal) {
	switch {
	case endsJob(sig):
		j.interrupt(sig, nil)
	case sig == unix.SIGQUIT:
		if j.running > 0 {
			j.startHangReport()
		}
	case sig == unix.SIGTSTP:
		j.suspend(sig, thisProcess)
	case isTerminalStop(sig):
		j.terminalRefused(sig)
	case sig == unix.SIGCONT:
		j.resume()
	case sig == unix.SIGWINCH:
		j.output.resize()
		j.signalAll(sig)
	default:
		j.signalAll(sig)
	}
}

// interrupt passes on a signal that ends the job, to all ranks but one that has it
// already. Without [Options.Grace] it sets no deadline, since ranks may take their time
// over a checkpoint.
func (j *job) interrupt(sig unix.Signal, except *rank) {
	j.takeForeground()
	j.lendToDebugged() // A debugger uses the terminal as it quits.
	if sig == unix.SIGINT && j.interrupted == sig {
		j.killAll()
		return
	}
	j.interrupted = sig
	j.stopSparing()
	j.letRanksSave(except)
	if j.Grace != nil && j.kill == nil {
		j.kill = time.After(*j.Grace)
	}
	j.signalAllBut(except, sig)
	j.signalAll(unix.SIGCONT) // A stopped rank would never see the signal.
}

func (j *job) killAll() {
	if j.interrupted != 0 && j.running > 0 {
		j.record(signalStatus(j.interrupted), interruption(j.interrupted))
	}
	j.killed = true
	j.signalAllBut(j.spared, unix.SIGKILL)
}

// suspend stops the ranks and then this process, and returns when it is continued.
func (j *job) suspend(sig unix.Signal, to scope) {
	j.takeForeground()
	j.signalAll(unix.SIGTSTP)
	if j.terminal == nil {
		// A batch system suspends us, and the kernel may discard any stop but this one.
		_ = unix.Kill(os.Getpid(), unix.SIGSTOP)
		return
	}
	raise(sig, to)
	j.lendToDebugged()
	j.signalAll(unix.SIGCONT) // If the kernel did not stop us, no SIGCONT will come.
}

// resume continues the ranks. Those that still need the terminal will stop again.
func (j *job) resume() {
	if t := j.terminal; t != nil {
		t.waiting, t.orphaned = nil, nil
	}
	j.resize() // A job that is stopped gets no SIGWINCH.
	j.signalAll(unix.SIGCONT)
}

// resize tells the ranks if the window's size has changed.
func (j *job) resize() {
	if j.output.resize() {
		j.signalAll(unix.SIGWINCH)
	}
}

func (j *job) signalAll(sig unix.Signal) { j.signalAllBut(nil, sig) }

func (j *job) signalAllBut(except *rank, sig unix.Signal) {
	for _, r := range j.ranks {
		if r != except {
			r.signalGroup(sig)
		}
	}
}
