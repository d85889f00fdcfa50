package launch

import (
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A shell learns from a program's wait status which signal stopped or killed it. To give
// the same status, we must take the default action of a signal that we have caught, which
// package signal cannot do. So this file calls sigaction(2) itself.

// A sigaction is room for the kernel's struct of that name. Its first word is the handler.
type sigaction [8]uintptr

var (
	defaultAction = sigaction{0}
	ignoreAction  = sigaction{1}
)

// swapAction returns the action of a signal, and replaces it unless action is nil.
func swapAction(sig unix.Signal, action *sigaction) *sigaction {
	const sigsetSize = 8
	old := new(sigaction)
	_, _, _ = unix.RawSyscall6(unix.SYS_RT_SIGACTION, uintptr(sig), uintptr(unsafe.Pointer(action)), uintptr(unsafe.Pointer(old)), sigsetSize, 0, 0)
	return old
}

func isIgnored(sig unix.Signal) bool { return swapAction(sig, nil)[0] == ignoreAction[0] }

// blockSignal blocks a signal below 32 on this goroutine's thread, until unblock is called.
func blockSignal(sig unix.Signal) (unblock func()) {
	runtime.LockOSThread()
	var set, old unix.Sigset_t
	set.Val[0] = 1 << (sig - 1)
	_ = unix.PthreadSigmask(unix.SIG_BLOCK, &set, &old)
	return func() {
		_ = unix.PthreadSigmask(unix.SIG_SETMASK, &old, nil)
		runtime.UnlockOSThread()
	}
}

// A scope says which processes get a signal that we raise.
type scope int

const (
	thisProcess scope = iota
	wholeGroup        // includes the rest of our pipeline, and a script that runs us
)

// raise sends a signal and takes its default action. If that is to stop, raise returns
// when we are continued, or at once if no shell controls our process group.
func raise(sig unix.Signal, to scope) {
	defer swapAction(sig, swapAction(sig, &defaultAction))
	// This thread takes the signal when it unblocks it, so before the action is restored.
	// A SIGCONT that comes earlier discards it, so we never stop twice.
	defer blockSignal(sig)()
	_ = unix.Tgkill(os.Getpid(), unix.Gettid(), sig)
	if to == wholeGroup {
		_ = unix.Kill(0, sig)
	}
}

// signalRestOfGroup sends a signal to the other processes of our group.
func signalRestOfGroup(sig unix.Signal) {
	defer swapAction(sig, swapAction(sig, &ignoreAction))
	_ = unix.Kill(0, sig)
}

// RaiseInterrupt kills this process with SIGINT if it is in the foreground of a terminal.
// Call it after [ErrInterrupted]. A shell reports that as status 130 too, but only then
// does it end the script or loop that ran us.
func RaiseInterrupt() {
	t := openTerminal()
	defer t.close()
	if t != nil && t.inForeground(unix.Getpgrp()) {
		raise(unix.SIGINT, thisProcess)
	}
}
