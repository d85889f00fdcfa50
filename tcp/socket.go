package tcp

import (
	"io"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// These calls never block, so they go past Go's scheduler. They are also the socket calls, which
// spare the kernel its layer for files. Each returns zero and no error if it would have to wait.

// send writes as much of the parts, in order, as the socket takes.
func send(fd int, first, second, third []byte) (int, error) {
	if len(second)+len(third) > 0 {
		n, errno := vectored(unix.SYS_SENDMSG, fd, unix.MSG_NOSIGNAL, first, second, third)
		return result("sendmsg", n, errno)
	}
	n, _, errno := unix.RawSyscall6(unix.SYS_SENDTO, uintptr(fd), uintptr(unsafe.Pointer(&first[0])), uintptr(len(first)), unix.MSG_NOSIGNAL, 0, 0)
	return result("send", n, errno)
}

// receive fills first, which may be empty, and then second. The end of the stream is [io.EOF].
func receive(fd int, first, second []byte) (int, error) {
	var n uintptr
	var errno unix.Errno
	if len(first) > 0 {
		n, errno = vectored(unix.SYS_RECVMSG, fd, 0, first, second, nil)
	} else {
		n, _, errno = unix.RawSyscall6(unix.SYS_RECVFROM, uintptr(fd), uintptr(unsafe.Pointer(&second[0])), uintptr(len(second)), 0, 0, 0)
	}
	if n == 0 {
		return 0, io.EOF
	}
	return result("recv", n, errno)
}

func vectored(call uintptr, fd int, flags uintptr, first, second, third []byte) (uintptr, unix.Errno) {
	vectors := [...]unix.Iovec{vector(first), vector(second), vector(third)}
	message := unix.Msghdr{Iov: &vectors[0]}
	message.SetIovlen(len(vectors))
	n, _, errno := unix.RawSyscall(call, uintptr(fd), uintptr(unsafe.Pointer(&message)), flags)
	return n, errno
}

func vector(b []byte) unix.Iovec {
	v := unix.Iovec{Base: unsafe.SliceData(b)}
	v.SetLen(len(b))
	return v
}

func result(call string, n uintptr, errno unix.Errno) (int, error) {
	switch errno {
	case 0:
		return int(n), nil
	case unix.EAGAIN, unix.EINTR:
		return 0, nil
	}
	return 0, os.NewSyscallError(call, errno)
}

// pollSet returns how many events an epoll set has now. With valid arguments only a signal can fail it.
func pollSet(set int, events []unix.EpollEvent) int {
	n, _, errno := unix.RawSyscall6(unix.SYS_EPOLL_PWAIT, uintptr(set), uintptr(unsafe.Pointer(&events[0])), uintptr(len(events)), 0, 0, 0)
	if errno != 0 {
		return 0
	}
	return int(n)
}
