// Package cpu holds what a spinning loop needs of the processor and the kernel: hints, and
// a cheap clock. None of them changes what a program computes.
package cpu

import (
	"time"

	"golang.org/x/sys/unix"
)

// Yield offers this core to another thread, if one is ready to run on it.
func Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }

var start = time.Now()

// Now returns the time since the process started. It reads only the monotonic clock, and so
// costs half as much as time.Now.
func Now() time.Duration { return time.Since(start) }
