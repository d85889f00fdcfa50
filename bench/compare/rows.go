package main

import (
	"fmt"
	"slices"
	"strings"
)

// A row is one figure, to be had from weft and from each of its peers. It is a cell
// of a set, or a single row.
type row struct {
	lineup
	name, group string
	unit        string
	// The figure is either that of a workload of the race program, or is read
	// from a whole run of a program.
	workload string
	whole    *wholeRun
	absolute bool // The figure stands alone, with no ratio.

	// Only a cell has these.
	set, source string
	size        int
	sizeName    string
}

// series names a cell's set together with its kind of source.
func (r row) series() string { return strings.TrimSuffix(r.set+", "+r.source, ", ") }

// A lineup is who runs, how often and for how long. Rows with the same label share
// their jobs.
type lineup struct {
	label        string
	weft         contender
	peers        []contender
	other        *contender // a second build of weft, or nil
	rounds       int
	roundsPerJob int  // After so many rounds the jobs are started afresh.
	ms           int  // the length of a timed batch
	warm         bool // Each job, and each turn, begins with a warm-up.
}

const manyRounds, someRounds, fewRounds = 15, 5, 3

// contenders returns weft, its peers, and then the other build if there is one.
func (l lineup) contenders() []contender {
	all := slices.Concat([]contender{l.weft}, l.peers)
	if l.other != nil {
		all = append(all, *l.other)
	}
	return all
}

func newLineup(label string, rounds int, weft contender, peers ...contender) lineup {
	return lineup{label: label, weft: weft, peers: peers, rounds: rounds, roundsPerJob: someRounds, ms: 10, warm: true}
}

// cold returns the lineup with new jobs in every round, and no warm-up.
func (l lineup) cold() lineup {
	l.roundsPerJob, l.warm = 1, false
	return l
}

func (l lineup) ratio(name, workload string) row {
	return row{lineup: l, name: name, group: singleRows, unit: "µs", workload: workload}
}

func (l lineup) cost(name, workload, unit string) row {
	return row{lineup: l, name: name, group: singleRows, unit: unit, workload: workload, absolute: true}
}

func allSingleRows(h host, quick bool) []row {
	return slices.Concat(shmRows(h), oversubscribedRows(h), fabricRows(h), windowRows(h), programRows(h, quick), costRows(h, quick))
}

func (h host) shm(label string, rounds int) lineup {
	return newLineup(label, rounds, h.weft(2), h.shmPeers()...)
}

func shmRows(h host) []row {
	shm := h.shm("shm rows", manyRounds)
	return []row{
		shm.ratio("shm latency 8 B", "latency:8"),
		shm.ratio("shm latency 1 MiB", "latency:1048576"),
		shm.ratio("shm stream 8 B", "bw:8"),
		shm.ratio("shm stream 1 MiB", "bw:1048576"),
		shm.ratio("shm column 8,192", "column:8192"),
		h.shm("shm rows", fewRounds).ratio("shm deep 10,000", "deep:10000"),
		h.shm("threads", someRounds).cold().ratio("shm threads 16", "threads:16"),
		h.shm("shm rows", someRounds).ratio("writing a source of 1000 B, with no message", "write:1000:written"),
		h.shm("shm rows", someRounds).ratio("writing a source of 1 MiB, with no message", "write:1048576:written"),
	}
}

func oversubscribedRows(h host) []row {
	var rows []row
	for _, ranks := range []int{8, 32} {
		weft, peers := h.oversubscribed(ranks)
		ring := newLineup(fmt.Sprintf("ring of %d", ranks), someRounds, weft, append(peers, h.boundOpenMPI(ranks))...)
		ring.ms = 40
		rows = append(rows, ring.ratio(fmt.Sprintf("ring of %d ranks on 2 cores", ranks), "ring:8"))
	}
	weft, peers := h.oversubscribed(8)
	first := newLineup("first operations", someRounds, weft, peers...).cold()
	return append(rows, first.ratio("first 1,000 operations of 8 ranks on 2 cores", "first:1000"))
}

func fabricRows(h host) []row {
	provider := func(name string) contender { return h.weft(2, "--transport", "fabric:"+name) }
	ofi := newLineup("fabric:tcp", 2*someRounds, provider("tcp"), h.overLibfabric())
	tcp := newLineup("TCP", someRounds, h.weft(2, "--transport", "fabric"), h.tcpPeers()...)
	rows := []row{
		ofi.ratio("fabric:tcp latency 8 B, against Open MPI over libfabric", "latency:8"),
		tcp.ratio("fabric over TCP, latency 8 B", "latency:8"),
		tcp.ratio("fabric over TCP, stream 8 B", "bw:8"),
		tcp.ratio("fabric over TCP, stream 1 MiB", "bw:1048576"),
	}
	for _, name := range []string{"tcp", "net", "sockets", "shm"} {
		bare := newLineup("bare "+name, someRounds, provider(name), h.bare(name))
		rows = append(rows, bare.ratio("fabric:"+name+" latency 8 B, against bare libfabric", "latency:8"))
	}
	return rows
}

func windowRows(h host) []row {
	shm, tcp := h.shmWindows(), h.tcpWindows()
	shm.label, tcp.label = "a target that computes, on shm", "a target that computes, on tcp"
	return []row{
		shm.cost("target that computes for 50 ms: shm fetch-and-op", "fetch-and-op-busy:50", "µs"),
		tcp.cost("target that computes for 50 ms: tcp fetch-and-op", "fetch-and-op-busy:50", "µs"),
	}
}

func costRows(h host, quick bool) []row {
	wait := "idle:10000"
	if quick {
		wait = "idle:50"
	}
	start := h.shm("start", fewRounds).cost("start to end of a job of 2 ranks", "", "ms")
	start.whole = &wholeRun{program: "race", read: wallMilliseconds}
	busy := h.shm("busy", fewRounds)
	busy.warm = false // The C twin takes its thread level from its first workload.
	alone := newLineup("weft alone", 1, h.weft(2))
	overlap := h.shm("overlap", manyRounds)
	overlap.ms = 40
	return []row{
		overlap.cost("overlap: Iallreduce of 4 MiB, left after a sleep", "overlap-sleep:4194304", "%"),
		overlap.cost("overlap: Iallreduce of 4 MiB, left while every rank computes", "overlap-compute:4194304", "%"),
		busy.cost("round trip beside a goroutine that computes", "busy:8", "µs"),
		alone.cost("CPU of a rank that waits 10 s", wait, "%"),
		alone.cost("allocations per small message", "allocs:8", ""),
		start,
	}
}
