package main

import (
	"fmt"
	"slices"
)

// A row is one figure, to be had from weft and from each of its peers.
type row struct {
	lineup
	name string
	unit string
	// The figure is either that of a workload of the race program, or is read
	// from a whole run of a program.
	workload string
	whole    *wholeRun
	target
	series string // the curve that a row of the sweep belongs to
	size   int
}

// A lineup is who runs, how often and for how long. Neighboring rows of one
// lineup share their jobs.
type lineup struct {
	label  string
	weft   contender
	peers  []contender
	rounds int
	ms     int // the least length of a timed batch
}

// A target bounds weft's ratio to the best peer or, if Absolute, its own
// figure. Zero means none.
type target struct {
	Must     float64 `json:"must_reach,omitempty"`
	Goal     float64 `json:"goal,omitempty"`
	Absolute bool    `json:"absolute,omitempty"`
}

const (
	kib, mib = 1 << 10, 1 << 20

	manyRounds, moreRounds, someRounds, fewRounds = 15, 11, 5, 3
	raceMs, sweepMs                               = 25, 6
)

func (l lineup) ratio(name, workload string, must, goal float64) row {
	return row{lineup: l, name: name, unit: "µs", workload: workload, target: target{Must: must, Goal: goal}}
}

func (l lineup) limit(name, workload string, most float64, unit string) row {
	return row{lineup: l, name: name, unit: unit, workload: workload, target: target{Must: most, Absolute: true}}
}

func allRows(f field, quick bool) []row {
	return slices.Concat(shmRows(f), fabricRows(f), furtherRows(f), programRows(f, quick), sweepRows(f, quick))
}

func (f field) shm(label string, rounds int) lineup {
	return lineup{label, f.weft(2), f.shmPeers(), rounds, raceMs}
}

func (f field) tcp(label string, rounds int) lineup {
	return lineup{label, f.weft(2, "--transport", "fabric"), f.tcpPeers(), rounds, raceMs}
}

func (f field) provider(name, label string, rounds int, peer contender) lineup {
	return lineup{label, f.weft(2, "--transport", "fabric:"+name), []contender{peer}, rounds, raceMs}
}

func shmRows(f field) []row {
	shm := f.shm("shm", manyRounds)
	return []row{
		shm.ratio("shm latency 8 B", "latency:8", 1.0, 0.7),
		shm.ratio("shm latency 8 KiB", "latency:8192", 1.0, 0.8),
		shm.ratio("shm latency 1 MiB", "latency:1048576", 0.7, 0.5),
		shm.ratio("shm stream 8 B", "stream:8", 0.85, 0.5),
		shm.ratio("shm stream 1 MiB", "stream:1048576", 0.67, 0.5),
		f.shm("shm", fewRounds).ratio("shm deep 10,000", "deep:10000", 0.02, 0.004),
		shm.ratio("shm column 8,192", "column:8192", 0.7, 0.5),
		shm.ratio("shm allreduce 1", "allreduce:1", 1.0, 0.7),
		shm.ratio("shm allreduce 131,072", "allreduce:131072", 0.7, 0.5),
		f.shm("threads", manyRounds).ratio("shm threads 16", "threads:16", 0.7, 0.3),
	}
}

func fabricRows(f field) []row {
	ofi, tcp := f.provider("tcp", "fabric:tcp", moreRounds, f.overLibfabric()), f.tcp("TCP", moreRounds)
	rows := []row{
		ofi.ratio("fabric:tcp latency 8 B, against Open MPI over libfabric", "latency:8", 0.95, 0.7),
		tcp.ratio("fabric over TCP, latency 8 B", "latency:8", 1.15, 0.95),
		tcp.ratio("fabric over TCP, stream 8 B", "stream:8", 0.1, 0.05),
		tcp.ratio("fabric over TCP, stream 1 MiB", "stream:1048576", 1.0, 0.8),
	}
	for _, name := range []string{"tcp", "net", "sockets", "shm"} {
		bare := f.provider(name, "bare "+name, fewRounds, f.bare(name))
		rows = append(rows, bare.ratio("fabric:"+name+" latency 8 B, against bare libfabric", "latency:8", 0, 0))
	}
	return rows
}

func furtherRows(f field) []row {
	weft, peers := f.crowded()
	bound, _ := f.crowded("--bind", "core")
	start := f.shm("start", fewRounds).limit("start to end of a job of 2 ranks", "", 50, "ms")
	start.whole = &wholeRun{program: "race", read: wallMilliseconds}
	return []row{
		lineup{"ring", weft, peers, moreRounds, 2 * raceMs}.ratio("ring of 8 ranks on 2 cores", "ring:8", 1.5, 0),
		lineup{"bound ring", bound, peers, someRounds, 2 * raceMs}.ratio("ring of 8 ranks on 2 cores, with --bind core", "ring:8", 0, 0),
		f.shm("busy", fewRounds).limit("round trip beside a goroutine that computes", "busy:8", 1000, "µs"),
		f.shm("idle", 1).limit("CPU of a rank that waits a second", "idle:1000", 2, "%"),
		// The runtime itself allocates now and then, so none is not quite 0.
		lineup{"allocs", f.weft(2), nil, fewRounds, raceMs}.limit("allocations per small message", "allocs:8", 0.001, ""),
		start,
	}
}

func sweepRows(f field, quick bool) []row {
	step := 2
	if quick {
		step = 1024
	}
	var rows []row
	sweep := func(l lineup, link string, workloads ...string) {
		l.ms = sweepMs
		for _, workload := range workloads {
			for size := 1; size <= 4*mib; size *= step {
				series := link + " " + workload
				r := l.ratio("sweep "+series+" "+sizeName(size), fmt.Sprintf("%s:%d", workload, size), 0, 0)
				r.series, r.size = series, size
				rows = append(rows, r)
			}
		}
	}
	sweep(f.shm("shm sweep", someRounds), "shm", "latency", "fresh", "stream")
	sweep(f.tcp("TCP sweep", fewRounds), "TCP", "latency", "stream")
	return rows
}

func sizeName(size int) string {
	switch {
	case size >= mib:
		return fmt.Sprint(size/mib, " MiB")
	case size >= kib:
		return fmt.Sprint(size/kib, " KiB")
	}
	return fmt.Sprint(size, " B")
}
