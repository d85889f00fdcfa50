package launch

import (
	"fmt"
	"os"
	"os/signal"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// Each rank leads a process group, and a terminal has only one foreground group. That
// group is normally ours, so that the keys which send signals reach us, and through us
// every rank. When a rank reads the terminal or changes its modes, the kernel stops it
// with SIGTTIN or SIGTTOU. We then make its group the foreground and continue it.
//
// We take the foreground back as soon as the terminal has its usual modes. The kernel
// checks the foreground only when a read starts, so a read that waits for a line goes
// on. A rank that has changed the modes, as for a password, stays in the foreground
// until it restores them. A debugged rank keeps it throughout.

const (
	terminalPath = "/dev/tty"
	// foregroundInterval is how often we look whether a rank still needs the foreground.
	foregroundInterval = 10 * time.Millisecond
	// wrapperInterval is how often we look for ranks that need a stop probe.
	wrapperInterval = time.Second
	// orphanDelay is how long we wait to be stopped and continued by a shell, before we
	// conclude that no shell controls the job.
	orphanDelay = time.Second
)

// A terminal is the controlling terminal of this process.
type terminal struct {
	fd    int
	modes *unix.Termios // as they were before any rank had the foreground

	owner   *rank   // the rank that has the foreground, or nil
	keys    *probe  // a member of the owner's group, unless that is being debugged
	waiting []*rank // stopped until they can have the foreground

	stops map[*rank]*probe // a member of the group of rank 0, and of each rank that the terminal cannot stop

	childChanges chan os.Signal   // gets SIGCHLD
	check        <-chan time.Time // fires when it is time for checkForeground
	wrappers     <-chan time.Time // fires when it is time for watchWrappers
	orphaned     <-chan time.Time // is set from our attempt to stop until SIGCONT
}

// openTerminal returns nil if this process has no controlling terminal.
func openTerminal() *terminal {
	fd, err := unix.Open(terminalPath, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil
	}
	t := &terminal{fd: fd, stops: map[*rank]*probe{}, childChanges: make(chan os.Signal, 1)}
	signal.Notify(t.childChanges, unix.SIGCHLD)
	return t
}

func (t *terminal) close() {
	if t == nil {
		return
	}
	signal.Stop(t.childChanges)
	unix.Close(t.fd)
}

func (t *terminal) killStopProbes() {
	if t != nil {
		for _, p := range t.stops {
			p.kill()
		}
	}
}

// events returns the terminal's channels, which are nil if there is no terminal.
func (t *terminal) events() (childChanges <-chan os.Signal, check, wrappers, orphaned <-chan time.Time) {
	if t == nil {
		return nil, nil, nil, nil
	}
	return t.childChanges, t.check, t.wrappers, t.orphaned
}

// inForeground reports whether a process group has the foreground.
func (t *terminal) inForeground(group int) bool {
	foreground, err := unix.IoctlGetUint32(t.fd, unix.TIOCGPGRP)
	return err == nil && int(foreground) == group
}

// setForeground fails only if the group or the terminal has gone.
func (t *terminal) setForeground(group int) {
	defer blockSignal(unix.SIGTTOU)()
	_ = unix.IoctlSetPointerInt(t.fd, unix.TIOCSPGRP, group)
}

func (t *terminal) modesChanged() bool {
	modes, err := unix.IoctlGetTermios(t.fd, unix.TCGETS)
	return err == nil && t.modes != nil && *modes != *t.modes
}

func (t *terminal) saveModes() {
	if t.modes == nil {
		t.modes, _ = unix.IoctlGetTermios(t.fd, unix.TCGETS)
	}
}

// restoreModes undoes what a rank did to the terminal, such as turning off its echo.
func (t *terminal) restoreModes() {
	if t != nil && t.modesChanged() && t.inForeground(unix.Getpgrp()) {
		_ = unix.IoctlSetTermios(t.fd, unix.TCSETS, t.modes)
	}
}

// watchRankZero makes sure that we learn of every stop in the group that has our input.
func (j *job) watchRankZero() error {
	if j.terminal == nil {
		return nil
	}
	j.terminal.wrappers = time.After(wrapperInterval)
	return j.terminal.watchStops(j.ranks[0])
}

// watchWrappers does the same for the ranks that would not stop with their children. The
// others seldom use the terminal, and so are not worth a process each.
func (j *job) watchWrappers() {
	t := j.terminal
	for _, r := range j.ranks[:min(len(j.ranks), maxTerminalRanks)] {
		if !r.exited && t.stops[r] == nil && readProcessState(r.pid).resistsStop {
			_ = t.watchStops(r) // This is no reason to end the job, and is tried again.
		}
	}
	t.wrappers = time.After(wrapperInterval)
}

// watchStops puts a stop probe in a rank's group.
func (t *terminal) watchStops(r *rank) error {
	p, err := startStopProbe(r)
	if err != nil {
		return err
	}
	t.stops[r] = p
	r.signalGroup(unix.SIGCONT) // A process that was stopped before the probe started tries again.
	return nil
}

// childChanged acts on each child that has stopped, and on a key probe that has ended.
func (j *job) childChanged() {
	t, ctrlZ := j.terminal, false
	for pid, sig := nextStoppedChild(); pid != 0; pid, sig = nextStoppedChild() {
		group, _ := unix.Getpgid(pid)
		if r := j.rankByPid[group]; r != nil && isTerminalStop(sig) && !slices.Contains(t.waiting, r) {
			r.stopSignal = sig
			t.waiting = append(t.waiting, r)
		}
		if t.keys != nil && t.keys.pid() == pid {
			t.keys.stopSignal = sig
		}
		ctrlZ = ctrlZ || sig == unix.SIGTSTP && t.owner != nil && t.owner.debugged && t.owner.pid == pid
	}
	if ctrlZ {
		j.suspend(unix.SIGTSTP, wholeGroup)
	}
	if t.keys != nil && t.keys.signaled() {
		j.takeForeground()
	}
	j.giveForeground()
}

func isTerminalStop(sig unix.Signal) bool { return sig == unix.SIGTTIN || sig == unix.SIGTTOU }

// giveForeground gives the foreground to the rank that has waited longest, if no rank
// has it. A job in the background stops, as any program does that needs the terminal.
func (j *job) giveForeground() {
	t := j.terminal
	if slices.Contains(t.waiting, t.owner) { // Something else has taken the foreground from it.
		j.takeForeground()
	}
	t.waiting = slices.DeleteFunc(t.waiting, func(r *rank) bool { return r.exited })
	if t.owner != nil || len(t.waiting) == 0 {
		return
	}
	r := t.waiting[0]
	if !t.inForeground(unix.Getpgrp()) {
		if t.orphaned == nil && j.kill == nil {
			j.suspend(r.stopSignal, wholeGroup)
			t.orphaned = time.After(orphanDelay)
		}
		return
	}
	if r.debugged {
		j.lendToDebugged()
	} else if err := t.lendBriefly(r); err != nil {
		j.stop(StatusFailure, err)
		return
	}
	t.waiting = t.waiting[1:]
	r.signalGroup(unix.SIGCONT)
}

// lendBriefly gives a rank the foreground until [job.checkForeground] finds that it needs it no more.
func (t *terminal) lendBriefly(r *rank) error {
	keys, err := startKeyProbe(r)
	if err != nil {
		return err
	}
	t.saveModes()
	t.owner, t.keys, t.check = r, keys, time.After(foregroundInterval)
	t.setForeground(r.pid)
	return nil
}

// checkForeground takes the foreground from a rank that no longer needs it. A rank that
// has passed it on to a group of its own, as a shell or a debugger does, still needs it.
func (j *job) checkForeground() {
	t := j.terminal
	r := t.owner
	if t.modesChanged() || !t.inForeground(r.pid) && !t.inForeground(unix.Getpgrp()) {
		t.check = time.After(foregroundInterval)
		j.resize() // Only the foreground gets SIGWINCH.
	} else {
		j.takeForeground()
		j.giveForeground()
	}
	j.output.showPrompt(r.index)
}

// takeForeground returns the foreground to our group, if a rank has it. If Ctrl-C or
// Ctrl-Z was pressed meanwhile, it passes that on to the processes that missed it.
func (j *job) takeForeground() {
	t := j.terminal
	if t == nil || t.owner == nil {
		return
	}
	r := t.owner
	if r.debugged { // The foreground may be with the debugger's child, and the keys were not meant for us.
		t.owner = nil
		t.setForeground(unix.Getpgrp())
		return
	}
	if t.inForeground(r.pid) {
		t.setForeground(unix.Getpgrp())
	}
	sig := t.keys.end()
	t.owner, t.keys, t.check = nil, nil, nil
	switch sig {
	case unix.SIGINT:
		signalRestOfGroup(sig)
		j.interrupt(sig, r)
	case unix.SIGTSTP:
		j.suspend(sig, wholeGroup)
	}
}

// terminalRefused handles a SIGTTIN or SIGTTOU to our own group, in which a process has used
// the terminal from the background. That is a pager after us in a pipeline, or our own
// output under "stty tostop".
func (j *job) terminalRefused(sig unix.Signal) {
	t := j.terminal
	if t != nil && t.owner != nil {
		j.takeForeground()
		_ = unix.Kill(0, unix.SIGCONT)
	} else if t == nil || !t.inForeground(unix.Getpgrp()) {
		j.suspend(sig, thisProcess)
	}
}

// reportOrphaned says why ranks stay stopped. The kernel does not stop a job whose shell
// has gone, so we were neither stopped nor continued.
func (j *job) reportOrphaned() {
	if t := j.terminal; len(t.waiting) > 0 {
		j.output.print(fmt.Appendf(nil, "weft: rank %d is stopped because it needs the terminal, and the job is in the background with no shell to bring it back: start it in the foreground, or with </dev/null\n", t.waiting[0].id))
	}
}
