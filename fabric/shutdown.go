//go:build cgo

package fabric

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// shutDownSockets shuts down the process's IP connections that choose picks. A provider
// does not reveal its sockets, but fails the operations on one that has been shut down.
func shutDownSockets(choose func(local, remote netip.AddrPort) bool) {
	chosen := func(fd int) bool {
		local, _ := unix.Getsockname(fd)
		remote, _ := unix.Getpeername(fd)
		return addrPort(remote).IsValid() && choose(addrPort(local), addrPort(remote))
	}
	entries, _ := os.ReadDir("/proc/self/fd") // without /proc, the caller's next step ends the transfers
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name())
		if !chosen(number) {
			continue
		}
		// A duplicate cannot be closed and reused between the check and the shutdown.
		if fd, err := unix.FcntlInt(uintptr(number), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			if chosen(fd) {
				_ = unix.Shutdown(fd, unix.SHUT_RDWR) // it fails only if the connection has ended
			}
			unix.Close(fd)
		}
	}
}

func addrPort(a unix.Sockaddr) netip.AddrPort {
	switch a := a.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr), uint16(a.Port))
	}
	return netip.AddrPort{}
}

// socketAddress decodes a TCP provider's name, a struct sockaddr, or returns zero.
func socketAddress(name []byte) netip.AddrPort {
	if len(name) < unix.SizeofSockaddrInet4 {
		return netip.AddrPort{}
	}
	port := binary.BigEndian.Uint16(name[2:])
	switch family := binary.NativeEndian.Uint16(name); {
	case family == unix.AF_INET:
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(name[4:])), port)
	case family == unix.AF_INET6 && len(name) >= unix.SizeofSockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16([16]byte(name[8:])), port)
	}
	return netip.AddrPort{}
}
