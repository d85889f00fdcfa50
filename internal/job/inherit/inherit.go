// Package inherit takes over a rank's connections to its launcher, and keeps them
// from the rank's children.
package inherit

import (
	"fmt"
	"os"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"
)

// Socket takes the connected socket whose descriptor is in the environment
// variable name. Child processes get neither the socket nor the variable. The
// file supports deadlines.
func Socket(name string) (*os.File, error) {
	value := os.Getenv(name)
	os.Unsetenv(name)
	fd, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return nil, fmt.Errorf("%s=%q is not a descriptor", name, value)
	}
	if _, err := unix.Getpeername(int(fd)); err != nil {
		return nil, fmt.Errorf("%s=%s: %w; whatever stands between the launcher and this program must leave that descriptor open", name, value, err)
	}
	unix.CloseOnExec(int(fd))
	if err := unix.SetNonblock(int(fd), true); err != nil {
		return nil, fmt.Errorf("%s=%s: %w", name, value, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// Withhold calls open, and keeps from child processes the descriptors that it
// leaves open. It is for C libraries that do not ask for close-on-exec.
func Withhold(open func()) {
	before := Inheritable()
	open()
	for _, fd := range Inheritable() {
		if !slices.Contains(before, fd) {
			unix.CloseOnExec(fd)
		}
	}
}

// Inheritable lists the descriptors that a child of this process would get.
func Inheritable() []int {
	var fds []int
	entries, _ := os.ReadDir("/proc/self/fd")
	for _, entry := range entries {
		fd, _ := strconv.Atoi(entry.Name())
		if flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0); err == nil && flags&unix.FD_CLOEXEC == 0 {
			fds = append(fds, fd)
		}
	}
	return fds
}
