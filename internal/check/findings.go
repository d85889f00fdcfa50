package check

import (
	"fmt"
	"maps"
	"slices"
)

// The kinds of [Finding]. Only the first makes a check fail.
const (
	wrongData    = "wrong-data"
	slowPair     = "slow-pair"
	lowMemlock   = "low-memlock"
	noDirectCopy = "no-direct-copy"
	sharedCore   = "shared-core"
	cpuQuota     = "cpu-quota"
)

var cures = map[string]string{
	wrongData: "Trust no results from these ranks. Try again with --transport tcp, and send both outputs in a bug report.",
	slowPair: "Check again while the hosts are idle. If the pair is still slow on one host, see what else uses its cores. " +
		"Between hosts, look at the rates and error counters of its ports and cables, or choose other ports with WEFT_INTERFACE.",
	lowMemlock: "Set `ulimit -l unlimited`. If that is refused, raise memlock in limits.conf, or slurmd's LimitMEMLOCK.",
	noDirectCopy: "Let the ranks share a PID namespace and a launcher, allow process_vm_readv in the container's seccomp profile, " +
		"and keep kernel.yama.ptrace_scope at 1 or below.",
	sharedCore: "Start fewer ranks on each host, or give each a core of its own, as with weft run --bind core or srun --cpu-bind=cores.",
	cpuQuota:   "Raise the container's CPU limit to a little more than one CPU for each rank, or remove it.",
}

const (
	// enoughMemlock leaves room for a rank's long messages and windows, which stay locked while in use.
	enoughMemlock = 1 << 30
	// A pair is slow if it is worse than its like by slowFactor. That leaves room for more
	// switches on the way, or for cores that share no cache. Between hosts, bandwidth depends
	// on neither, and narrowFactor catches a port that runs at half of its rate.
	slowFactor   = 4
	narrowFactor = 1.8
)

// A finder collects findings. Those that differ only in their ranks become one.
type finder struct {
	all   []Finding
	index map[[2]string]int // by kind and text
}

func (f *finder) add(kind, what string, ranks ...int) {
	key := [2]string{kind, what}
	if _, seen := f.index[key]; !seen {
		f.index[key], f.all = len(f.all), append(f.all, Finding{Kind: kind, What: what, Cure: cures[kind]})
	}
	f.all[f.index[key]].Ranks = append(f.all[f.index[key]].Ranks, ranks...)
}

func findings(ranks []Rank, pairs []Pair) []Finding {
	f := finder{all: []Finding{}, index: map[[2]string]int{}}
	for _, p := range pairs {
		if len(p.WrongSizes) > 0 {
			f.add(wrongData, fmt.Sprintf("Messages of %s bytes arrived changed over %s.", spans(p.WrongSizes), p.Link), p.Ranks[:]...)
		}
		if p.DirectCopyError != "" {
			f.add(noDirectCopy, fmt.Sprintf("Long messages are copied twice, since direct copies are refused (%s).", p.DirectCopyError), p.Ranks[:]...)
		}
	}
	for _, alike := range groupBy(pairs, func(p Pair) string { return fmt.Sprint(p.Link, p.SameHost) }) {
		f.findSlow(alike, ranks)
	}
	for _, r := range ranks {
		if r.HasRDMA && r.Memlock != unlimited && r.Memlock < enoughMemlock {
			f.add(lowMemlock, fmt.Sprintf("Locked memory is limited to %d KiB, which is too little for RDMA.", r.Memlock>>10), r.Rank)
		}
		if r.NearQuota {
			f.add(cpuQuota, "The cgroup's CPU quota is too low for ranks to spin while they wait, which adds to latency.", r.Rank)
		}
	}
	for _, together := range groupBy(ranks, func(r Rank) string { return r.Machine }) {
		f.findSharedCores(together)
	}
	for i := range f.all {
		f.all[i].Ranks = sorted(f.all[i].Ranks)
	}
	return f.all
}

// findSlow compares each pair with the best quarter, which a few bad hosts cannot spoil.
func (f *finder) findSlow(alike []Pair, ranks []Rank) {
	var latencies, bandwidths []float64
	for _, p := range alike {
		latencies, bandwidths = append(latencies, p.Latency), append(bandwidths, p.Bandwidth)
	}
	slices.Sort(latencies)
	slices.Sort(bandwidths)
	quarter := (len(alike) - 1) / 4
	latency, bandwidth := latencies[quarter], bandwidths[len(alike)-1-quarter]
	for _, p := range alike {
		if p.Latency > slowFactor*latency || p.Bandwidth*slowFactor < bandwidth || !p.SameHost && p.Bandwidth*narrowFactor < bandwidth {
			a, b := p.Ranks[0], p.Ranks[1]
			f.add(slowPair, fmt.Sprintf("Rank %d on %s and rank %d on %s get %.2f µs and %.0f MB/s over %s, where others get %.2f µs and %.0f MB/s.",
				a, ranks[a].Host, b, ranks[b].Host, p.Latency, p.Bandwidth, p.Link, latency, bandwidth), a, b)
		}
	}
}

// findSharedCores looks for the cores of a rank to which more ranks are confined than there are cores.
func (f *finder) findSharedCores(together []Rank) {
	groups := groupBy(together, func(r Rank) string { return spans(r.Cores) })
	for _, group := range groups {
		cores := group[0].Cores
		var confined []int
		for _, other := range groups {
			if len(other[0].Cores) > 0 && within(other[0].Cores, cores) {
				for _, r := range other {
					confined = append(confined, r.Rank)
				}
			}
		}
		if len(confined) > len(cores) {
			f.add(sharedCore, "They have fewer cores than one each, so their messages wait for the kernel to switch between them.", confined...)
		}
	}
}

// within reports whether every number of some is in all, which is sorted.
func within(some, all []int) bool {
	return !slices.ContainsFunc(some, func(n int) bool { _, found := slices.BinarySearch(all, n); return !found })
}

// groupBy returns the items that have the same key, in the order of the keys.
func groupBy[T any](items []T, key func(T) string) (groups [][]T) {
	byKey := map[string][]T{}
	for _, item := range items {
		k := key(item)
		byKey[k] = append(byKey[k], item)
	}
	for _, k := range slices.Sorted(maps.Keys(byKey)) {
		groups = append(groups, byKey[k])
	}
	return groups
}
