package osu

import (
	"fmt"
	"strings"
)

// A kind is what distinguishes one benchmark from another.
type kind struct {
	name, title string
	*family
	ranks rankRule
	// transfers is how many one-way transfers an iteration counts as. It is 2 for a
	// round trip, and for traffic in both directions.
	transfers int
	// workers sets up one rank for one message size.
	workers func(s setup) []*worker
	// buffers is the most message-sized buffers that a rank holds.
	buffers func(p *plan, ranks int) int
}

// A family holds the defaults that benchmarks share.
type family struct {
	maxSize      int
	small, large counts // up to largeSize, and above it
}

func (f *family) isCollective() bool { return f == collectives || f == overlapped }

type counts struct{ warmup, timed int }

const largeSize = 8 << 10

var (
	latencies   = &family{4 << 20, counts{100, 10000}, counts{10, 1000}}
	bandwidths  = &family{4 << 20, counts{10, 100}, counts{2, 20}}
	collectives = &family{1 << 20, counts{100, 1000}, counts{10, 100}}
	oneElement  = new(*latencies)   // the atomics that fetch, which have no sizes
	overlapped  = new(*collectives) // the nonblocking collectives
)

type rankRule struct {
	text   string
	allows func(ranks int) bool
}

var (
	two     = rankRule{"exactly 2 ranks", func(n int) bool { return n == 2 }}
	pairs   = rankRule{"an even number of ranks", func(n int) bool { return n%2 == 0 }}
	several = rankRule{"at least 2 ranks", func(n int) bool { return n >= 2 }}
)

var (
	messageRate  = &kind{"mbw_mr", "Multiple Bandwidth / Message Rate", bandwidths, pairs, 1, oneWay, perSlot(1)}
	threaded     = &kind{"latency_mt", "Multi-threaded Latency", latencies, two, 2, threadedPingPong, perThread}
	barrierKind  = &kind{"barrier", "Barrier Latency", collectives, several, 1, barrier, perRank(0, 0)}
	ibarrierKind = &kind{"ibarrier", "Non-blocking Barrier Latency", overlapped, several, 1, ibarrier, perRank(0, 0)}
)

func (k *kind) movesData() bool { return k != barrierKind && k != ibarrierKind }

func (k *kind) hasSizes() bool { return k.movesData() && k.family != oneElement }

// The titles of the one-sided benchmarks go on from "MPI" with no space.
var oneSidedKinds = []*kind{
	{"put_latency", "_Put Latency", latencies, two, 1, put, perSlot(2)},
	{"get_latency", "_Get latency", latencies, two, 1, get, perSlot(2)},
	{"put_bw", "_Put Bandwidth", bandwidths, two, 1, put, perSlot(2)},
	{"get_bw", "_Get Bandwidth", bandwidths, two, 1, get, perSlot(2)},
	{"acc_latency", "_Accumulate latency", latencies, two, 1, accumulate, perSlot(2)},
	{"fop_latency", "_Fetch_and_op latency", oneElement, two, 1, fetchAndOp, perSlot(2)},
	{"cas_latency", "_Compare_and_swap latency", oneElement, two, 1, compareAndSwap, perSlot(3)},
}

func (k *kind) isOneSided() bool { return strings.HasPrefix(k.title, "_") }

var kinds = append([]*kind{
	{"latency", "Latency", latencies, two, 2, pingPong, perSlot(2)},
	{"bw", "Bandwidth", bandwidths, two, 1, oneWay, perSlot(1)},
	{"bibw", "Bi-Directional Bandwidth", bandwidths, two, 2, bothWays, perSlot(2)},
	messageRate,
	{"multi_lat", "Multi Latency", latencies, pairs, 2, pingPong, perSlot(2)},
	threaded,
	barrierKind,
	{"bcast", "Broadcast Latency", collectives, several, 1, bcast, perRank(0, 1)},
	{"reduce", "Reduce Latency", collectives, several, 1, reduce, perRank(0, 3)},
	{"allreduce", "Allreduce Latency", collectives, several, 1, allreduce, perRank(0, 3)},
	{"allgather", "Allgather Latency", collectives, several, 1, allgather, perRank(1, 1)},
	{"alltoall", "All-to-All Personalized Exchange Latency", collectives, several, 1, alltoall, perRank(2, 0)},
	{"gather", "Gather Latency", collectives, several, 1, gather, perRank(1, 1)},
	{"scatter", "Scatter Latency", collectives, several, 1, scatter, perRank(1, 1)},
	{"reduce_scatter", "Reduce_scatter Latency", collectives, several, 1, reduceScatter, perRank(0, 3)},
	ibarrierKind,
	{"ibcast", "Non-Blocking Broadcast Latency", overlapped, several, 1, ibcast, perRank(0, 1)},
	{"iallreduce", "Non-blocking Allreduce Latency", overlapped, several, 1, iallreduce, perRank(0, 3)},
	{"ialltoall", "Non-blocking All-to-All Latency", overlapped, several, 1, ialltoall, perRank(2, 0)},
}, oneSidedKinds...)

func perSlot(n int) func(*plan, int) int {
	return func(p *plan, _ int) int { return n * p.slots }
}

func perRank(n, more int) func(*plan, int) int {
	return func(_ *plan, ranks int) int { return n*ranks + more }
}

func perThread(p *plan, _ int) int { return 2 * max(p.senders, p.receivers) }

// Names lists the benchmarks.
func Names() []string {
	names := make([]string, len(kinds))
	for i, k := range kinds {
		names[i] = k.name
	}
	return names
}

func find(name string) (*kind, error) {
	clean := strings.TrimPrefix(strings.ReplaceAll(normalize(name), "-", "_"), "osu_")
	for _, k := range kinds {
		if k.name == clean {
			return k, nil
		}
	}
	return nil, fmt.Errorf("unknown benchmark %q: choose from %s", name, strings.Join(Names(), ", "))
}

func normalize(word string) string { return strings.ToLower(strings.TrimSpace(word)) }
