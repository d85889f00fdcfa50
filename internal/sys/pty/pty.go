// Package pty opens pseudo-terminals. It never makes one the controlling terminal of
// this process.
package pty

import (
	"errors"
	"os"

	"golang.org/x/sys/unix"
)

// Open returns the two ends of a new pseudo-terminal. The master supports deadlines, and
// the terminal is in blocking mode, as a child process expects. The caller closes both.
func Open() (master, terminal *os.File, err error) {
	const flags = unix.O_RDWR | unix.O_NOCTTY | unix.O_CLOEXEC
	fd, err := unix.Open("/dev/ptmx", flags|unix.O_NONBLOCK, 0)
	if err != nil {
		return nil, nil, &os.PathError{Op: "open", Path: "/dev/ptmx", Err: err}
	}
	master = os.NewFile(uintptr(fd), "/dev/ptmx")
	if err := unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0); err != nil {
		return nil, nil, errors.Join(os.NewSyscallError("TIOCSPTLCK", err), master.Close())
	}
	peer, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.TIOCGPTPEER, flags)
	if errno != 0 {
		return nil, nil, errors.Join(os.NewSyscallError("TIOCGPTPEER", errno), master.Close())
	}
	return master, os.NewFile(peer, "terminal"), nil
}
