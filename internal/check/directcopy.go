package check

import (
	"cmp"
	"context"
	"os"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A place is a byte in the memory of a process.
type place struct {
	pid          int
	pidNamespace uint64
	address      uintptr
}

// tryDirectCopy has each rank read a byte of the other's memory, as shm does for long
// messages. It returns why either could not, or "".
func (e end) tryDirectCopy(ctx context.Context) (string, error) {
	var pin runtime.Pinner
	defer pin.Unpin()
	pin.Pin(&e.heap[0])
	var namespace unix.Stat_t
	_ = unix.Stat("/proc/self/ns/pid", &namespace) // Without /proc, all ranks count as sharing one.
	here := place{os.Getpid(), namespace.Ino, uintptr(unsafe.Pointer(&e.heap[0]))}
	there, err := swap(ctx, e, []place{here})
	if err != nil {
		return "", err
	}
	mine := here.whyCannotRead(there[0])
	theirs, err := swap(ctx, e, []byte(mine))
	return cmp.Or(mine, string(theirs)), err
}

func (p place) whyCannotRead(other place) string {
	if p.pidNamespace != other.pidNamespace {
		return "they are in different PID namespaces"
	}
	_, err := unix.ProcessVMReadv(other.pid, []unix.Iovec{{Base: new(byte), Len: 1}}, []unix.RemoteIovec{{Base: other.address, Len: 1}}, 0)
	if err != nil {
		return "process_vm_readv: " + err.Error()
	}
	return ""
}
