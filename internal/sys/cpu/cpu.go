// Package cpu holds what a spinning loop needs of the processor and the kernel: hints, a cheap
// clock, and a copy that suits shared memory. None of them changes what a program computes.
package cpu

import (
	"time"

	"golang.org/x/sys/unix"
)

// Yield offers this core to another thread, if one is ready to run on it.
func Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

// ContextSwitches returns how often this thread has lost its core while it could have run on,
// as it does by a [Yield] that finds another thread.
func ContextSwitches() int64 {
	var usage unix.Rusage
	_ = unix.Getrusage(unix.RUSAGE_THREAD, &usage) // It fails only for bad arguments.
	return int64(usage.Nivcsw)                     //nolint:unconvert // The field has 32 bits on some machines.
}

var start = time.Now()

// Epoch returns the time from which [Now] counts.
func Epoch() time.Time { return start }

// Now returns the time since the process started. It reads only the monotonic clock, and so
// costs half as much as time.Now.
func Now() time.Duration { return time.Since(start) }

// MinLoopCopy is the length below which [CopyShared] is just copy. From there on, Go's copy
// uses the processor's string instruction.
const MinLoopCopy = 2048
