package main

import (
	"fmt"
	"slices"
	"strings"
)

// A set is one workload at every size from least to most. A cell is one size.
type set struct {
	lineup
	name, group string
	workload    string // its name in bench/race and bench/twin
	least, most int
	element     int  // Every size is a multiple of this.
	micros      bool // The sizes are microseconds, not bytes.
}

// A name on the command line may choose a whole group.
const (
	pointToPoint = "point-to-point"
	collectives  = "collectives"
	network      = "network"
	windows      = "windows"
	singleRows   = "single rows"
)

func allSets(h host) []set {
	pair := h.shmSets(2)
	sets := []set{
		{pair, "shm latency", pointToPoint, "latency", 1, 4 * mib, 1, false},
		{pair, "shm bw", pointToPoint, "bw", 1, 4 * mib, 1, false},
		{pair, "shm bibw", pointToPoint, "bibw", 1, 4 * mib, 1, false},
		{pair, "shm step", pointToPoint, "step", 5, 50_000, 1, true},
	}
	// onRanks adds a set for each number of ranks.
	onRanks := func(group, workload string, element, most int) {
		operation, variant, _ := strings.Cut(workload, "-")
		for _, ranks := range []int{2, 8, 32} {
			if ranks == 32 {
				most = min(most, 64*kib)
			}
			name := strings.TrimSpace(fmt.Sprintf("shm %s %d ranks %s", operation, ranks, strings.ReplaceAll(variant, "-", " ")))
			sets = append(sets, set{h.shmSets(ranks), name, group, workload, element, most, element, false})
		}
	}
	onRanks(pointToPoint, "halo", 1, 4*mib)
	onRanks(collectives, "barrier", 1, 1)
	for _, workload := range []string{"bcast", "allgather", "alltoall"} {
		onRanks(collectives, workload, 1, mib)
	}
	for _, reduction := range []string{"reduce", "allreduce"} {
		onRanks(collectives, reduction+"-int32-sum", 4, mib)
		onRanks(collectives, reduction+"-int32-max", 4, mib)
		onRanks(collectives, reduction+"-float64-sum", 8, mib)
		onRanks(collectives, reduction+"-float64-max", 8, mib)
	}
	return slices.Concat(sets, networkSets(h), windowSets("shm", h.shmWindows()), windowSets("tcp", h.tcpWindows()))
}

func networkSets(h host) []set {
	tcp := lineup{label: "sets on tcp", weft: h.weft(2, "--transport", "tcp"), peers: h.tcpPeers(),
		rounds: someRounds, roundsPerJob: someRounds, ms: 2, warm: true}
	tls, sealed := tcp, tcp.weft
	sealed.name, sealed.args = "tcp + seal + open", []string{"-seal"}
	tls.label, tls.weft, tls.peers = "sets on tls", h.weft(2, "--transport", "tls"), []contender{sealed}
	return []set{
		{tcp, "tcp latency", network, "latency", 1, 4 * mib, 1, false},
		{tcp, "tcp bw", network, "bw", 1, 4 * mib, 1, false},
		{tcp, "tcp bibw", network, "bibw", 1, 4 * mib, 1, false},
		{tcp, "tcp halo", network, "halo", 1, 4 * mib, 1, false},
		{tcp, "tcp step", network, "step", 5, 50_000, 1, true},
		{tcp, "tcp allreduce", network, "allreduce-float64-sum", 8, mib, 8, false},
		{tcp, "tcp alltoall", network, "alltoall", 1, mib, 1, false},
		{tcp, "tcp bcast", network, "bcast", 1, mib, 1, false},
		{tls, "tls latency", network, "latency", 1, 4 * mib, 1, false},
		{tls, "tls bw", network, "bw", 1, 4 * mib, 1, false},
	}
}

func windowSets(transport string, l lineup) []set {
	l.ms = 2
	return []set{
		{l, transport + " put", windows, "put", 1, 4 * mib, 1, false},
		{l, transport + " get", windows, "get", 1, 4 * mib, 1, false},
		{l, transport + " accumulate", windows, "accumulate", 8, 4 * mib, 8, false},
		{l, transport + " fetch-and-op", windows, "fetch-and-op", 1, 1, 1, false},
	}
}

// shmWindows adds Open MPI's component for windows on one host, which is faster than its default.
func (h host) shmWindows() lineup {
	peers := append(h.shmPeers(), h.openMPI("Open MPI (osc sm)", "--mca pml ob1 --mca btl vader,self --mca osc sm"))
	return newLineup("windows on shm", someRounds, h.weft(2), peers...)
}

// tcpWindows names Open MPI's component, which would otherwise share a window's memory
// whatever its transport. Open MPI 5 no longer has that component.
func (h host) tcpWindows() lineup {
	return newLineup("windows on tcp", someRounds, h.weft(2, "--transport", "tcp"),
		h.openMPI("Open MPI", "--mca pml ob1 --mca btl tcp,self --mca osc pt2pt"), h.mpichOverTCP())
}

// shmSets returns the lineup of the sets on shared memory. Ranks that share a core
// get longer batches, so that each of them is scheduled many times in one.
func (h host) shmSets(ranks int) lineup {
	l := lineup{label: fmt.Sprintf("sets on %d ranks", ranks), rounds: someRounds, roundsPerJob: someRounds, ms: 2, warm: true}
	if l.weft, l.peers = h.weft(2), h.shmPeers(); ranks > 2 {
		l.weft, l.peers = h.oversubscribed(ranks)
		l.ms = 3 + ranks/16
	}
	return l
}

// hasSizes is false for a barrier and for fetch-and-op, which have one cell.
func (s set) hasSizes() bool { return s.least < s.most }

const writtenSource = "written"

// cells returns the set's rows, first with an unchanged source and then with a written one.
func (s set) cells(sizes []int) []row {
	cell := row{lineup: s.lineup, name: s.name, group: s.group, unit: "µs", set: s.name}
	if !s.hasSizes() {
		cell.workload = s.workload + ":1"
		return []row{cell}
	}
	var cells []row
	for _, source := range []struct{ name, suffix string }{{"unchanged", ""}, {writtenSource, ":written"}} {
		for _, size := range sizes {
			cell.source, cell.size, cell.sizeName = source.name, size, sizeName(size)
			if s.micros {
				cell.sizeName = fmt.Sprint(size, " µs")
			}
			cell.name = fmt.Sprintf("%s, %s", cell.series(), cell.sizeName)
			cell.workload = fmt.Sprintf("%s:%d%s", s.workload, size, source.suffix)
			cells = append(cells, cell)
		}
	}
	return cells
}
