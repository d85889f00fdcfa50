package shm

import (
	"errors"
	"fmt"

	"golang.org/x/sys/unix"
)

const seals = unix.F_SEAL_SHRINK | unix.F_SEAL_GROW | unix.F_SEAL_SEAL

// A mapper maps the first size bytes of a file, shared and writable.
type mapper func(fd, size int) ([]byte, error)

func mapAnywhere(fd, size int) ([]byte, error) {
	return unix.Mmap(fd, 0, size, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
}

// createSealed returns new shared memory, and a descriptor by which others can map it. The
// memory does not live in /dev/shm, whose size therefore does not matter.
func createSealed(name string, size int, mmap mapper) (memory []byte, fd int, err error) {
	if fd, err = unix.MemfdCreate(name, unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING); err != nil {
		return nil, 0, fmt.Errorf("memfd_create: %w", err)
	}
	if err = unix.Ftruncate(fd, int64(size)); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, seals)
	}
	if err == nil {
		memory, err = mapSealed(fd, size, mmap)
	}
	if err != nil {
		unix.Close(fd)
		return nil, 0, fmt.Errorf("make %d bytes of shared memory: %w", size, err)
	}
	return memory, fd, nil
}

// mapSealed insists on the size and the seals, so that no access can raise SIGBUS.
func mapSealed(fd, size int, mmap mapper) ([]byte, error) {
	var stat unix.Stat_t
	has, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
	if err != nil || has&seals != seals || unix.Fstat(fd, &stat) != nil || stat.Size != int64(size) {
		return nil, errors.New("the shared memory is not sealed at the agreed size")
	}
	memory, err := mmap(fd, size)
	if err != nil {
		return nil, fmt.Errorf("mmap: %w", err)
	}
	return memory, nil
}
