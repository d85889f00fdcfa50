package launch

import (
	"fmt"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/job/settings"
)

// Under [Options.Debug] one rank runs at a person's pace. It has the terminal's foreground for
// as long as it lives, so the keys that send signals are its own. Nothing times out on it, and
// the failure of another rank does not end it, since that is what the person may want to study.

// debugBuildFlag turns off optimization and inlining, as dlv does when it builds a program.
const debugBuildFlag = "-gcflags=all=-N -l"

// debugTimeout stands for no limit, which the settings cannot say.
const debugTimeout = "8760h"

// prepareDebug checks [Options.Debug], lifts the job's time limits, and takes the debugger,
// if there is one, out of Argv.
func (o *Options) prepareDebug() (d *debugger, f *failure) {
	if o.Debug == nil {
		return nil, nil
	}
	size := o.Ranks
	if o.Rendezvous != nil {
		size *= o.Rendezvous.Members
	}
	if *o.Debug < 0 || *o.Debug >= size {
		return nil, &failure{status: StatusUsage, err: fmt.Errorf("cannot debug rank %d: the job's ranks are 0 to %d", *o.Debug, size-1)}
	}
	o.Timeout, o.JoinWarning = 0, 0
	o.Env = slices.Concat(o.Env, []string{settings.EnvInitTimeout + "=" + debugTimeout, settings.EnvPeerTimeout + "=" + debugTimeout})
	d, program, err := splitDebugger(o.Argv)
	if err != nil {
		return nil, &failure{status: StatusUsage, err: err}
	}
	if o.Argv = program; d != nil && o.Rendezvous == nil { // Of several nodes, only one needs the debugger.
		_, f = lookUpProgram(d.before[0])
	}
	return d, f
}

// debuggedHere reports whether one of this host's ranks is the debugged one.
func (j *job) debuggedHere() bool {
	return j.Debug != nil && j.firstRank <= *j.Debug && *j.Debug < j.firstRank+j.Ranks
}

// startDebugged starts the debugged rank, under its debugger if it has one.
func (j *job) startDebugged(r *rank, p process) error {
	if d := j.debugger; d != nil {
		path, f := lookUpProgram(d.before[0])
		if f != nil {
			return f.err
		}
		p.program, p.argv = path, d.wrap(p.argv)
	}
	// A debugger notes at its start which group has the foreground, so it must not get that later.
	r.debugged, p.foreground = true, j.terminal.readyToLend()
	err := j.startRank(r, p)
	if p.foreground {
		j.terminal.owner = r
	}
	if err != nil {
		return err
	}
	if j.debugged = r; j.debugger == nil {
		j.output.print(fmt.Appendf(nil, "weft: %s is process %d, and the job does not time out on it\n", r.name(), r.pid))
	}
	return nil
}

// readyToLend reports whether we have the foreground to give to a debugged rank. If so, it turns
// off "stty tostop", since we go on writing the other ranks' output from the background.
func (t *terminal) readyToLend() bool {
	if t == nil || !t.inForeground(unix.Getpgrp()) {
		return false
	}
	t.saveModes()
	if modes, err := unix.IoctlGetTermios(t.fd, unix.TCGETS); err == nil {
		modes.Lflag &^= unix.TOSTOP
		_ = unix.IoctlSetTermios(t.fd, unix.TCSETS, modes)
	}
	return true
}

// lendToDebugged gives the foreground back to the debugged rank, if we have both.
func (j *job) lendToDebugged() {
	if r, t := j.debugged, j.terminal; r != nil && !r.exited && t.readyToLend() {
		t.owner = r
		t.setForeground(r.pid)
	}
}

// spareDebugged keeps the debugged rank out of the job's end after a failure.
func (j *job) spareDebugged() {
	if r := j.debugged; r != nil && !r.exited && j.interrupted == 0 && j.kill == nil {
		j.spared = r
		j.output.print(fmt.Appendf(nil, "weft: %v; %s is being debugged, and the job ends when you quit it\n", j.failure.err, r.name()))
	}
}

// stopSparing lets the job's end begin again, now with the debugged rank.
func (j *job) stopSparing() {
	if j.spared != nil {
		j.spared, j.kill, j.killed = nil, nil, false
	}
}

// underDebugger reports whether r's process is dlv or gdb, and not the program.
func (j *job) underDebugger(r *rank) bool { return r.debugged && j.debugger != nil }
