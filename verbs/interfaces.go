//go:build cgo

package verbs

import (
	"net"
	"net/netip"
	"strings"

	"github.com/weft-hpc/weft/internal/link/mesh"
)

// addressesOf returns the [portGID.identity] of each interface that a setting names.
func addressesOf(setting string) []netip.Addr {
	if strings.TrimSpace(setting) == "" {
		return nil
	}
	named, _ := mesh.ExternalInterfaces(setting) // open has checked the setting
	addrs := make([]netip.Addr, len(named))
	for i, at := range named {
		var hardware net.HardwareAddr
		if found, err := net.InterfaceByName(at.Name); err == nil {
			hardware = found.HardwareAddr
		}
		addrs[i] = interfaceIdentity(at.Addr, hardware)
	}
	return addrs
}

// interfaceIdentity knows an IP-over-InfiniBand interface by its hardware address, which has
// 20 bytes and ends with the GID of its port (RFC 4391).
func interfaceIdentity(ip netip.Addr, hardware net.HardwareAddr) netip.Addr {
	if len(hardware) != 20 {
		return ip
	}
	return guidOf([16]byte(hardware[4:]))
}

// identity is what ties a port to a network interface. On RoCE that is the IP address in its
// GID, and on InfiniBand its GUID.
func (p portGID) identity() netip.Addr {
	if p.port.Ethernet {
		return address(p.gid.Raw)
	}
	return guidOf(p.gid.Raw)
}

// guidOf clears a GID's subnet prefix, which an interface may have copied before the subnet
// manager set it.
func guidOf(gid [16]byte) netip.Addr {
	clear(gid[:8])
	return netip.AddrFrom16(gid)
}
