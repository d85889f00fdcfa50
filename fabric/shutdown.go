//go:build cgo

package fabric

import (
	"encoding/binary"
	"net/netip"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// sever shuts down a TCP provider's connections with a host that has become
// unreachable. The provider would wait on them for ever, and if the network came back,
// it would read and write buffers that their owners have long since reused.
//
// ours and theirs are where the two providers listen. A connection that we accepted does
// not show which of that host's ranks made it, but they are all as unreachable.
func sever(ours, theirs netip.AddrPort) {
	entries, _ := os.ReadDir("/proc/self/fd") // without /proc, the reads are abandoned
	for _, entry := range entries {
		number, _ := strconv.Atoi(entry.Name())
		if !joins(number, ours, theirs) {
			continue
		}
		// A duplicate cannot be closed and reused between the check and the shutdown.
		if fd, err := unix.FcntlInt(uintptr(number), unix.F_DUPFD_CLOEXEC, 0); err == nil {
			if joins(fd, ours, theirs) {
				_ = unix.Shutdown(fd, unix.SHUT_RDWR) // it fails only if the connection has ended
			}
			unix.Close(fd)
		}
	}
}

func joins(fd int, ours, theirs netip.AddrPort) bool {
	local, _ := unix.Getsockname(fd)
	peer, _ := unix.Getpeername(fd)
	far := addrPort(peer)
	return far.IsValid() && (far == theirs || far.Addr() == theirs.Addr() && addrPort(local) == ours)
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
