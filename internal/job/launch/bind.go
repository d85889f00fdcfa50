package launch

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strconv"
	"strings"

	"github.com/weft-hpc/weft/internal/sys/affinity"
)

// A binding gives each rank its CPUs. A child takes over the affinity of the thread
// that starts it, so its Go runtime counts the right CPUs from the first instruction.
type binding struct {
	own   []int   // the CPUs that we may use
	ranks [][]int // nil if ranks are not bound
}

func planBinding(policy string, ranks int) (binding, error) {
	own, err := affinity.Get(0)
	if err != nil {
		return binding{}, err
	}
	shares, err := shareCores(policy, groupByCore(os.DirFS("/sys/devices/system/cpu"), own), ranks)
	return binding{own: own, ranks: shares}, err
}

// shareCores returns each rank's CPUs, or nil for no binding.
func shareCores(policy string, cores [][]int, ranks int) ([][]int, error) {
	var shares [][]int
	switch strings.ToLower(strings.TrimSpace(policy)) {
	case "", "auto":
		// With too few cores, the kernel balances better than a fixed plan.
		for rank := 0; rank < ranks && ranks <= len(cores); rank++ {
			shares = append(shares, slices.Concat(cores[rank*len(cores)/ranks:(rank+1)*len(cores)/ranks]...))
		}
	case "core":
		for rank := range ranks {
			shares = append(shares, cores[rank%len(cores)])
		}
	case "none":
	default:
		return nil, fmt.Errorf("unknown binding %q: choose auto, core or none", policy)
	}
	return shares, nil
}

// groupByCore gathers the hardware threads of each physical core, and orders the
// cores by socket. A CPU of which sysfs says nothing is a core of its own.
func groupByCore(sysfs fs.FS, cpus []int) [][]int {
	topology := func(cpu int, name string) string {
		text, _ := fs.ReadFile(sysfs, fmt.Sprintf("cpu%d/topology/%s", cpu, name))
		return strings.TrimSpace(string(text))
	}
	var cores [][]int
	index, socket := map[string]int{}, map[int]int{}
	for _, cpu := range cpus {
		siblings := cmp.Or(topology(cpu, "thread_siblings_list"), strconv.Itoa(cpu))
		if i, seen := index[siblings]; seen {
			cores[i] = append(cores[i], cpu)
			continue
		}
		index[siblings] = len(cores)
		socket[cpu], _ = strconv.Atoi(topology(cpu, "physical_package_id"))
		cores = append(cores, []int{cpu})
	}
	slices.SortStableFunc(cores, func(a, b []int) int { return cmp.Compare(socket[a[0]], socket[b[0]]) })
	return cores
}

// apply moves the calling thread to a rank's CPUs.
func (b binding) apply(rank int) error {
	if b.ranks == nil {
		return nil
	}
	if err := affinity.Set(b.ranks[rank]); err != nil {
		return fmt.Errorf("binding to CPUs %v: %w; --bind none does without", b.ranks[rank], err)
	}
	return nil
}

// restore undoes apply.
func (b binding) restore() {
	if b.ranks != nil {
		_ = affinity.Set(b.own)
	}
}
