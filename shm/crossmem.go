package shm

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func addressOf(b []byte) uint64 { return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b)))) }

// crossCopy moves local to or from an address in another process; trap is
// SYS_PROCESS_VM_WRITEV or SYS_PROCESS_VM_READV. It keeps Go's scheduler out of
// it, since a piece takes only tens of microseconds.
func crossCopy(trap uintptr, pid int, local []byte, remote uint64) error {
	here := unix.Iovec{Base: unsafe.SliceData(local)}
	here.SetLen(len(local))
	there := unix.RemoteIovec{Base: uintptr(remote), Len: len(local)}
	n, _, errno := unix.RawSyscall6(trap, uintptr(pid), uintptr(unsafe.Pointer(&here)), 1, uintptr(unsafe.Pointer(&there)), 1, 0)
	switch {
	case errno != 0:
		return errno
	case int(n) != len(local):
		return unix.EFAULT
	}
	return nil
}

// forbidden reports whether the kernel will refuse every such copy.
func forbidden(err error) bool {
	return errors.Is(err, unix.EPERM) || errors.Is(err, unix.ENOSYS) || errors.Is(err, unix.EACCES)
}

// CheckCrossCopy tries a direct copy within this process, and says why it fails if
// it does. Long messages then go through the rings.
func CheckCrossCopy() error {
	src, dst := []byte{1}, []byte{0}
	_, err := unix.ProcessVMReadv(os.Getpid(), []unix.Iovec{{Base: &dst[0], Len: 1}},
		[]unix.RemoteIovec{{Base: uintptr(addressOf(src)), Len: 1}}, 0)
	return os.NewSyscallError("process_vm_readv", err)
}

// TrustLauncher lets the launcher's descendants, and so the job's other ranks, copy
// from and to this process where Yama allows that only to its ancestors.
func TrustLauncher(launcher int) {
	if launcher > 1 {
		_ = unix.Prctl(unix.PR_SET_PTRACER, uintptr(launcher), 0, 0, 0) // EINVAL without Yama
	}
}
