package wireup

import (
	"io/fs"
	"net/netip"
	"os"
	"slices"
	"strings"
)

// hardware is what the kernel says of a host's RDMA devices. Asking it spares most hosts the
// loading of C libraries.
type hardware struct{ sysfs fs.FS }

// HasRDMADevice reports whether the kernel lists an RDMA device on this host.
func HasRDMADevice() bool { return hardware{os.DirFS("/sys")}.present() }

func (h hardware) present() bool {
	return len(h.glob("class/infiniband/*"))+len(h.glob("class/cxi/*")) > 0
}

// choices returns the links that are worth trying, best first. A machine is built round its
// Slingshot, EFA or Omni-Path network, and any port for verbs beside that is for storage or
// management. With anyPort, a RoCE port counts even if it has no address that can be routed.
func (h hardware) choices(anyPort bool) (all []choice) {
	if len(h.glob("class/cxi/*")) > 0 {
		all = append(all, choice{fabricLink, "cxi"})
	}
	if h.hasDriver("efa") {
		all = append(all, choice{fabricLink, "efa"})
	}
	if h.hasDriver("hfi1") { // It passes for InfiniBand, but then each send is a system call.
		all = append(all, choice{fabricLink, "opx"}, choice{fabricLink, "psm2"})
	}
	if anyPort || slices.ContainsFunc(h.glob("class/infiniband/*/ports/*"), h.reachesOtherHosts) {
		all = append(all, choice{verbsLink, ""}, choice{fabricLink, "verbs"}) // The second also drives iWARP.
	}
	return all
}

func (h hardware) hasDriver(name string) bool {
	return slices.ContainsFunc(h.glob("class/infiniband/*/device/uevent"), func(file string) bool {
		return slices.Contains(strings.Fields(h.read(file)), "DRIVER="+name)
	})
}

// reachesOtherHosts reports an active port that is InfiniBand, or Ethernet with an address
// that can be routed. Many Ethernet cards have a RoCE port that nobody has set up.
func (h hardware) reachesOtherHosts(port string) bool {
	if !strings.HasSuffix(h.read(port+"/state"), ": ACTIVE") {
		return false
	}
	if layer := h.read(port + "/link_layer"); layer != "Ethernet" {
		return layer == "InfiniBand"
	}
	return slices.ContainsFunc(h.glob(port+"/gids/*"), func(file string) bool {
		gid, err := netip.ParseAddr(h.read(file))
		return err == nil && !gid.IsUnspecified() && !gid.Unmap().IsLinkLocalUnicast()
	})
}

// glob and read take what cannot be read for absent.
func (h hardware) glob(pattern string) []string {
	names, _ := fs.Glob(h.sysfs, pattern)
	return names
}

func (h hardware) read(file string) string {
	text, _ := fs.ReadFile(h.sysfs, file)
	return strings.TrimSpace(string(text))
}
