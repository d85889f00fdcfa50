// Package cpu holds the hints that a spinning loop gives the processor and the
// kernel. None of them changes what a program computes.
package cpu

import "golang.org/x/sys/unix"

// Yield offers this core to another thread, if one is ready to run on it.
func Yield() { unix.RawSyscallNoError(unix.SYS_SCHED_YIELD, 0, 0, 0) }
