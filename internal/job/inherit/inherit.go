// Package inherit takes over a rank's connections to its launcher, and keeps them
// from the rank's children. Once a descriptor is taken over, it is close-on-exec.
package inherit

import (
	"errors"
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
	defer os.Unsetenv(name)
	fd, err := findSocket(name)
	if err != nil {
		return nil, err
	}
	unix.CloseOnExec(fd)
	if err := unix.SetNonblock(fd, true); err != nil {
		return nil, fmt.Errorf("%s=%d: %w", name, fd, err)
	}
	return os.NewFile(uintptr(fd), name), nil
}

// HasSocket reports whether [Socket] would find a socket. It changes nothing.
func HasSocket(name string) bool {
	_, err := findSocket(name)
	return err == nil
}

func findSocket(name string) (int, error) {
	value := os.Getenv(name)
	number, err := strconv.ParseUint(value, 10, 31)
	if err != nil {
		return 0, fmt.Errorf("%s=%q is not a descriptor", name, value)
	}
	fd := int(number)
	if _, err = unix.Getpeername(fd); err == nil && openedByGo(fd) {
		err = errors.New("the descriptor is a socket that this program opened")
	}
	if err != nil {
		return 0, fmt.Errorf("%s=%s: %w; whatever stands between the launcher and this program must leave that descriptor open", name, value, err)
	}
	return fd, nil
}

// openedByGo reports whether fd is nonblocking and close-on-exec, as package net's sockets
// are. One of those may have taken the number of a launcher's socket that was closed.
func openedByGo(fd int) bool {
	status, err := unix.FcntlInt(uintptr(fd), unix.F_GETFL, 0)
	return err == nil && status&unix.O_NONBLOCK != 0 && !survivesExec(fd)
}

func survivesExec(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

// HideOpened calls open, and keeps from child processes the descriptors that it
// leaves open. It is for C libraries that do not ask for close-on-exec.
func HideOpened(open func()) {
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
		if survivesExec(fd) {
			fds = append(fds, fd)
		}
	}
	return fds
}
