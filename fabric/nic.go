//go:build cgo

package fabric

import (
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/weft-hpc/weft/cgo/ofi"
)

// nicClasses gives the sysfs class of each provider whose cards are all on one network, so that
// any of them reaches any other. Two InfiniBand cards may well be on separate networks.
var nicClasses = map[string]string{"cxi": "cxi", "efa": "infiniband"}

// placement is where a rank runs on its host.
type placement struct {
	sysfs     fs.FS
	cpus      unix.CPUSet // It is empty if they are not known.
	localRank int
}

func placementOf(localRank int) placement {
	p := placement{sysfs: os.DirFS("/sys"), localRank: localRank}
	_ = unix.SchedGetaffinity(0, &p.cpus) // After a failure no card is nearer than another.
	return p
}

// chooseNIC spreads a host's ranks over the cards nearest to them, if the provider allows.
// Otherwise it returns the provider's first choice.
func (p placement) chooseNIC(provider string, infos []ofi.Info) ofi.Info {
	class, spreads := nicClasses[provider]
	if !spreads {
		return infos[0]
	}
	var all, near []ofi.Info
	for _, info := range infos {
		if slices.ContainsFunc(all, func(i ofi.Info) bool { return i.Domain == info.Domain }) {
			continue
		}
		if all = append(all, info); p.isNear(class, strings.TrimSuffix(info.Domain, "-rdm")) {
			near = append(near, info)
		}
	}
	if len(near) == 0 {
		near = all
	}
	// A launcher may deal ranks to the NUMA nodes in turn, so that those of one node all have the
	// same remainder. Moving on by one card after each common multiple spreads those too.
	period := len(near)
	for nodes := len(all) / len(near); period%nodes != 0; {
		period += len(near)
	}
	return near[(p.localRank+p.localRank/period)%len(near)]
}

// isNear reports whether the rank may run on the NUMA node to which a card is attached.
func (p placement) isNear(class, device string) bool {
	list, _ := fs.ReadFile(p.sysfs, "class/"+class+"/"+device+"/device/local_cpulist")
	for span := range strings.SplitSeq(string(list), ",") {
		var first, last int
		if n, _ := fmt.Sscanf(span, "%d-%d", &first, &last); n == 0 {
			continue
		}
		for cpu := first; cpu <= max(first, last); cpu++ {
			if p.cpus.IsSet(cpu) {
				return true
			}
		}
	}
	return false
}
