package osu

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/weft-hpc/weft/mpi"
)

const osuVersion = "7.4"

type report interface {
	begin() error
	add(row) error
	end() error
}

func (b *Benchmark) newReport(w io.Writer, world *mpi.Comm) report {
	if b.json {
		return &document{w: w, b: b, Benchmark: b.name, Transport: world.Job().Transport(), Ranks: world.Size(), Ignored: b.ignored}
	}
	return &table{w, b, world}
}

// A cell is one value of a row, with its names in the table and in JSON.
type cell struct {
	heading, key string
	value        any // float64, int or string
}

// cells lays a row out in OSU's order, without the size.
func (b *Benchmark) cells(r row) []cell {
	cells := []cell{{"Avg Latency(us)", "latency_us", r.mean}}
	if b.isOneSided() {
		cells[0].heading = "Latency (us)"
	}
	tailHeading, tailKey := "P%d Tail Lat(us)", "p%d_us"
	if b.family == bandwidths {
		cells = []cell{{"Bandwidth (MB/s)", "mb_per_s", r.mean}}
		tailHeading, tailKey = "P%d Tail BW(MB/s)", "p%d_mb_per_s"
	}
	if b.kind == messageRate {
		cells = []cell{{"MB/s", "mb_per_s", r.mean}, {"Messages/s", "messages_per_s", r.messageRate}}
	}
	if b.family == overlapped {
		cells = b.overlapCells(r)
	} else if b.full {
		cells = append(cells, cell{"Min Latency(us)", "min_us", r.min}, cell{"Max Latency(us)", "max_us", r.max},
			cell{"Iterations", "iterations", r.iterations})
	}
	if b.validate {
		outcome := "Pass"
		if r.wrong > 0 {
			outcome = "Fail"
		}
		cells = append(cells, cell{"Validation", "validation", outcome})
	}
	if b.tails {
		for i, percent := range percentiles {
			cells = append(cells, cell{fmt.Sprintf(tailHeading, percent), fmt.Sprintf(tailKey, percent), r.tails[i]})
		}
	}
	return cells
}

// A table is OSU's text.
type table struct {
	w     io.Writer
	b     *Benchmark
	world *mpi.Comm
}

func (t *table) begin() error {
	b := t.b
	lines := []string{
		strings.Replace(fmt.Sprintf("# OSU MPI %s Test v%s", b.title, osuVersion), " _", "_", 1),
		"# This is weft's implementation, on transport " + t.world.Job().Transport(),
	}
	if len(b.ignored) > 0 {
		lines = append(lines, fmt.Sprintf("# No effect on %s: %s", b.name, strings.Join(b.ignored, " ")))
	}
	switch b.kind {
	case messageRate:
		lines = append(lines, fmt.Sprintf("# [ pairs: %d ] [ window size: %d ]", t.world.Size()/2, b.window))
	case threaded:
		lines = append(lines, fmt.Sprint("# Number of Sender threads: ", b.senders), fmt.Sprint("# Number of Receiver threads: ", b.receivers))
	}
	if b.isOneSided() {
		lines = append(lines, "# Window creation: "+b.creation(), "# Synchronization: "+b.sync.String())
	}
	if b.family == overlapped {
		lines = append(lines, "# Overall = Coll. Init + Compute + MPI_Test + MPI_Wait", "")
	}
	var headings string
	for _, c := range b.cells(row{}) {
		headings += fmt.Sprintf("%18s", c.heading)
	}
	if !b.movesData() {
		lines = append(lines, "# "+strings.TrimSpace(headings))
	} else {
		lines = append(lines, "# Datatype: MPI_CHAR.", fmt.Sprintf("%-10s%s", "# Size", headings))
	}
	_, err := fmt.Fprintln(t.w, strings.Join(lines, "\n"))
	return err
}

func (t *table) add(r row) error {
	var line string
	if t.b.movesData() {
		line = fmt.Sprintf("%-10d", r.size)
	}
	for _, c := range t.b.cells(r) {
		width := 18
		if line == "" { // With no size before it, the first heading is not padded.
			width = len("# " + c.heading)
		}
		if figure, ok := c.value.(float64); ok {
			line += fmt.Sprintf("%*.2f", width, figure)
		} else {
			line += fmt.Sprintf("%*v", width, c.value)
		}
	}
	_, err := fmt.Fprintln(t.w, line)
	return err
}

func (*table) end() error { return nil }

// A document is the JSON form. It is written whole, at the end.
type document struct {
	w io.Writer
	b *Benchmark

	Benchmark string           `json:"benchmark"`
	Transport string           `json:"transport"`
	Ranks     int              `json:"ranks"`
	Window    int              `json:"window,omitempty"`
	Senders   int              `json:"sender_threads,omitempty"`
	Receivers int              `json:"receiver_threads,omitempty"`
	Creation  string           `json:"window_creation,omitempty"`
	Sync      string           `json:"synchronization,omitempty"`
	Ignored   []string         `json:"ignored_flags,omitempty"`
	Results   []map[string]any `json:"results"`
}

func (d *document) begin() error {
	if d.b.family == bandwidths {
		d.Window = d.b.window
	}
	if d.b.isOneSided() {
		d.Creation, d.Sync = d.b.creation(), d.b.sync.String()
	}
	if d.b.kind == threaded {
		d.Senders, d.Receivers = d.b.senders, d.b.receivers
	}
	return nil
}

func (d *document) add(r row) error {
	result := map[string]any{"size": r.size, "iterations": r.iterations}
	for _, c := range d.b.cells(r) {
		result[c.key] = c.value
	}
	d.Results = append(d.Results, result)
	return nil
}

func (d *document) end() error {
	encoder := json.NewEncoder(d.w)
	encoder.SetIndent("", "  ")
	return encoder.Encode(d)
}
