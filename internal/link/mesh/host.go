package mesh

import (
	"encoding/binary"
	"net"
	"net/netip"
	"os"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// hostInterfaces returns the addresses of the interfaces that are up, in the kernel's order.
func hostInterfaces() ([]Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	prefixes, err := prefixesByIndex()
	if err != nil {
		return nil, err
	}
	var all []Interface
	for _, link := range links {
		if link.Flags&net.FlagUp == 0 {
			continue
		}
		for _, p := range prefixes[link.Index] {
			// A link-local IPv6 address needs a zone, which means nothing on another host.
			if p.Addr().Is4() || !p.Addr().IsLinkLocalUnicast() {
				all = append(all, Interface{link.Name, p.Addr(), p.Masked(), isBridge(link.Name), link.Flags&net.FlagRunning == 0})
			}
		}
	}
	return all, nil
}

// prefixesByIndex asks the kernel once for all addresses. [net.Interface.Addrs] asks for all
// of them for each interface, which is slow on a host that runs hundreds of containers.
func prefixesByIndex() (map[int][]netip.Prefix, error) {
	table, err := syscall.NetlinkRIB(unix.RTM_GETADDR, unix.AF_UNSPEC)
	if err != nil {
		return nil, os.NewSyscallError("netlink", err)
	}
	messages, err := syscall.ParseNetlinkMessage(table)
	if err != nil {
		return nil, err
	}
	prefixes := make(map[int][]netip.Prefix)
	for _, m := range messages {
		var header unix.IfAddrmsg
		if _, err := binary.Decode(m.Data, binary.NativeEndian, &header); err != nil || m.Header.Type != unix.RTM_NEWADDR {
			continue
		}
		attributes, err := syscall.ParseNetlinkRouteAttr(&m)
		if err != nil {
			return nil, err
		}
		if addr, ok := localAddress(attributes); ok {
			prefixes[int(header.Index)] = append(prefixes[int(header.Index)], netip.PrefixFrom(addr, int(header.Prefixlen)))
		}
	}
	return prefixes, nil
}

// localAddress prefers IFA_LOCAL, since on a point-to-point link IFA_ADDRESS is the other end.
func localAddress(attributes []syscall.NetlinkRouteAttr) (netip.Addr, bool) {
	for _, kind := range []uint16{unix.IFA_LOCAL, unix.IFA_ADDRESS} {
		if i := slices.IndexFunc(attributes, func(a syscall.NetlinkRouteAttr) bool { return a.Attr.Type == kind }); i >= 0 {
			return netip.AddrFromSlice(attributes[i].Value)
		}
	}
	return netip.Addr{}, false
}

// isBridge asks the driver, because /sys/class/net shows the network namespace of
// whoever mounted it, which need not be ours.
func isBridge(name string) bool {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	info, err := unix.IoctlGetEthtoolDrvinfo(fd, name)
	return err == nil && unix.ByteSliceToString(info.Driver[:]) == "bridge"
}
