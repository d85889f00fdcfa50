// Package cpu holds what a spinning loop needs of the processor and the kernel: hints, a cheap
// clock, and a copy that suits shared memory. None of them changes what a program computes.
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

// MinLoopCopy is the length below which [CopyShared] is just copy. From there on, Go's copy
// uses the processor's string instruction.
const MinLoopCopy = 2048
