package mesh

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/mtl"
)

const chooseAnother = "set WEFT_INTERFACE to the name or CIDR of a network that all hosts share"

// Interface is one address of a network interface that is up.
type Interface struct {
	Name string
	Addr netip.Addr

	bridge    bool
	noCarrier bool
}

func (i Interface) String() string { return fmt.Sprintf("%s (%v)", i.Name, i.Addr) }

// Interfaces returns the addresses at which this rank may listen, best first and at
// least one. setting is the text of WEFT_INTERFACE: names, CIDRs or addresses, in
// order of preference. A job on one host gets loopback, whatever the setting names.
func Interfaces(cfg mtl.Config, setting string) ([]Interface, error) {
	all, err := hostInterfaces()
	if err != nil {
		return nil, fmt.Errorf("listing the network interfaces: %w", err)
	}
	return choose(all, setting, cfg.Neighbors >= cfg.Size)
}

// ExternalInterfaces is as [Interfaces] for a device, such as an RDMA port, that has no loopback:
// it returns what setting names, or with none, all that may reach other hosts.
func ExternalInterfaces(setting string) ([]Interface, error) {
	return Interfaces(mtl.Config{Size: 2, Neighbors: 1}, setting)
}

func choose(all []Interface, setting string, oneHost bool) ([]Interface, error) {
	slices.SortStableFunc(all, func(a, b Interface) int { return cmp.Compare(a.handicap(), b.handicap()) })
	named, err := named(all, setting)
	switch {
	case err != nil:
		return nil, err
	case oneHost:
		return keep(all, "loopback is down; bring it up with `ip link set lo up`",
			func(i Interface) bool { return i.Addr.IsLoopback() })
	case named != nil:
		return named, nil
	}
	return keep(all, "the job spans hosts, but no interface here seems to leave this one; "+chooseAnother,
		func(i Interface) bool { return !i.Addr.IsLoopback() && !i.hostOnly() })
}

func keep(all []Interface, otherwise string, good func(Interface) bool) ([]Interface, error) {
	kept := slices.DeleteFunc(slices.Clone(all), func(i Interface) bool { return !good(i) })
	if len(kept) == 0 {
		return nil, fmt.Errorf("%s (this host has %v)", otherwise, all)
	}
	return kept, nil
}

// named returns the interfaces that setting names, or nil if it is blank. One
// setting serves all hosts, so it is enough that one of its items is found here.
func named(all []Interface, setting string) ([]Interface, error) {
	items := strings.FieldsFunc(setting, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
	var found []Interface
	for _, item := range items {
		prefix, err := netip.ParsePrefix(item)
		if err != nil && strings.Contains(item, "/") {
			return nil, errs.Invalid("WEFT_INTERFACE: %q is not a CIDR such as 10.1.0.0/16", item)
		}
		addr, _ := netip.ParseAddr(item) // the zero Addr equals no interface's
		for _, i := range all {
			if (strings.EqualFold(i.Name, item) || prefix.Contains(i.Addr) || i.Addr == addr) && !slices.Contains(found, i) {
				found = append(found, i)
			}
		}
	}
	if len(items) > 0 && found == nil {
		return nil, errs.Invalid("WEFT_INTERFACE=%q names no interface that is up; this host has %v", setting, all)
	}
	return found, nil
}

// hostOnlyNames begin the names that container and VM managers give to networks
// inside one host. Every host has them, often with the same address.
var hostOnlyNames = []string{
	"docker", "br-", "virbr", "cni", "podman", "lxcbr", "lxdbr", "incusbr", "vboxnet", "vmnet",
	"flannel", "cilium_", "kube-", "nodelocaldns",
}

func (i Interface) hostOnly() bool {
	return slices.ContainsFunc(hostOnlyNames, func(p string) bool { return strings.HasPrefix(i.Name, p) })
}

// handicap orders interfaces; ties keep the kernel's order, on which like hosts
// agree. A bridge of another name may be the host's way out, so it only comes late.
func (i Interface) handicap() (h int) {
	for _, flaw := range []bool{i.noCarrier, i.bridge, i.Addr.IsLinkLocalUnicast(), i.Addr.Is6()} {
		if h *= 2; flaw {
			h++
		}
	}
	return h
}

func hostInterfaces() ([]Interface, error) {
	links, err := net.Interfaces()
	if err != nil {
		return nil, err
	}
	var all []Interface
	for _, link := range links {
		if link.Flags&net.FlagUp == 0 {
			continue
		}
		addrs, err := link.Addrs()
		if err != nil {
			return nil, err
		}
		for _, a := range addrs {
			prefix, err := netip.ParsePrefix(a.String())
			// A link-local IPv6 address needs a zone, which means nothing on another host.
			if addr := prefix.Addr(); err == nil && (addr.Is4() || !addr.IsLinkLocalUnicast()) {
				all = append(all, Interface{link.Name, addr, isBridge(link.Name), link.Flags&net.FlagRunning == 0})
			}
		}
	}
	return all, nil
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
