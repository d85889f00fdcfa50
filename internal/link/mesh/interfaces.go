package mesh

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"unicode"

	"github.com/weft-hpc/weft/internal/errs"
	"github.com/weft-hpc/weft/mtl"
)

const interfaceAdvice = "set WEFT_INTERFACE to the name or CIDR of a network that all hosts share"

// Interface is one address of a network interface that is up.
type Interface struct {
	Name string
	Addr netip.Addr

	subnet    netip.Prefix
	bridge    bool
	noCarrier bool
}

func (i Interface) String() string { return fmt.Sprintf("%s (%v)", i.Name, i.Addr) }

// interfacesFor returns the addresses at which this rank may listen, best first and at
// least one. setting is the text of WEFT_INTERFACE: names, CIDRs or addresses, in
// order of preference. A job on one host gets loopback, whatever the setting names.
// known, if it is valid, is an address by which this rank has already reached another.
func interfacesFor(cfg mtl.Config, setting string, known netip.Addr) ([]Interface, error) {
	all, err := hostInterfaces()
	if err != nil {
		return nil, fmt.Errorf("listing the network interfaces: %w", err)
	}
	return choose(all, setting, known.Unmap(), cfg.Neighbors >= cfg.Size)
}

// ExternalInterfaces returns the addresses that setting names or, if it is blank, all that
// may reach other hosts. It serves a device, such as an RDMA port, that has no loopback.
func ExternalInterfaces(setting string) ([]Interface, error) {
	return interfacesFor(mtl.Config{Size: 2, Neighbors: 1}, setting, netip.Addr{})
}

func choose(all []Interface, setting string, known netip.Addr, oneHost bool) ([]Interface, error) {
	slices.SortStableFunc(all, func(a, b Interface) int { return cmp.Compare(a.penalty(), b.penalty()) })
	named, err := named(all, setting)
	switch {
	case err != nil:
		return nil, err
	case oneHost:
		loopback, err := filter(all, "loopback is down; bring it up with `ip link set lo up`",
			func(i Interface) bool { return i.Addr.IsLoopback() })
		return loopback[:min(len(loopback), 1)], err
	case named != nil:
		return named, nil
	}
	return leadingOut(all, known)
}

// leadingOut returns the interfaces that may reach other hosts. The one that has the known address
// comes first, whatever its name. If that is loopback, it serves only where there is nothing else.
func leadingOut(all []Interface, known netip.Addr) ([]Interface, error) {
	out, err := filter(all, "the job spans hosts, but no interface here seems to leave this one; "+interfaceAdvice,
		func(i Interface) bool { return !i.Addr.IsLoopback() && !i.hostOnly() })
	isKnown := func(i Interface) bool { return i.Addr == known }
	first := slices.IndexFunc(all, isKnown)
	if first < 0 || known.IsLoopback() && err == nil {
		return out, err
	}
	return append([]Interface{all[first]}, slices.DeleteFunc(out, isKnown)...), nil
}

// filter returns the good interfaces, or an error with the given text if there is none.
func filter(all []Interface, otherwise string, good func(Interface) bool) ([]Interface, error) {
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

// penalty orders interfaces, the lowest first. Ties keep the kernel's order, on which like hosts
// agree. A bridge of another name may be the host's way out, so it only comes late.
func (i Interface) penalty() (h int) {
	for _, flaw := range []bool{i.noCarrier, i.bridge, i.Addr.IsLinkLocalUnicast(), i.Addr.Is6()} {
		if h *= 2; flaw {
			h++
		}
	}
	return h
}
