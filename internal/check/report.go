package check

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
)

// Report is the output of "weft check --json". Fields may be added, never changed.
type Report struct {
	Version  string    `json:"version"`
	Settings []string  `json:"settings"` // are those in rank 0's environment, as NAME=value.
	MaxSize  int       `json:"max_size"`
	Ranks    []Rank    `json:"ranks"`
	Pairs    []Pair    `json:"pairs"`
	Findings []Finding `json:"findings"`
}

// unlimited stands for no limit on locked memory.
const unlimited = -1

// Rank is what one rank was given.
type Rank struct {
	Rank      int    `json:"rank"`
	Host      string `json:"host"`
	Machine   string `json:"-"` // is the same in all containers on one kernel.
	CPUs      []int  `json:"cpus"`
	Cores     []int  `json:"cores"` // names each core by its first CPU.
	Transport string `json:"transport"`
	Device    string `json:"device"` // is empty if the rank uses no network.
	HasRDMA   bool   `json:"host_has_rdma"`
	Memlock   int64  `json:"memlock_bytes"`
	NearQuota bool   `json:"near_cpu_quota"`
}

// Pair is the result of the test of two ranks.
type Pair struct {
	Ranks           [2]int  `json:"ranks"`
	Link            string  `json:"link"`
	SameHost        bool    `json:"same_host"`
	Latency         float64 `json:"latency_us"`
	Bandwidth       float64 `json:"bandwidth_mb_s"`
	AllocBandwidth  float64 `json:"alloc_bandwidth_mb_s"` // is zero if mpi.Alloc failed.
	WrongSizes      []int   `json:"wrong_sizes,omitempty"`
	DirectCopyError string  `json:"direct_copy_error,omitempty"`
}

// Finding is something amiss.
type Finding struct {
	Kind  string `json:"kind"`
	Ranks []int  `json:"ranks"`
	What  string `json:"what"`
	Cure  string `json:"cure"`
}

// Failed reports whether any data arrived changed.
func (r *Report) Failed() bool {
	return slices.ContainsFunc(r.Findings, func(f Finding) bool { return f.Kind == wrongData })
}

// WriteText writes the report for people, with the findings last.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "%s\nSettings: %s\n", r.Version, cmp.Or(strings.Join(r.Settings, " "), "none"))
	fmt.Fprint(table, "\nRANK\tHOST\tCPUS\tCORES\tMEMLOCK\tTRANSPORT\tDEVICE\n")
	for _, k := range r.Ranks {
		memlock := "unlimited"
		if k.Memlock != unlimited {
			memlock = fmt.Sprintf("%d KiB", k.Memlock>>10)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%d\t%s\t%s\t%s\n", k.Rank, k.Host, spans(k.CPUs), len(k.Cores), memlock, k.Transport, cmp.Or(k.Device, "none"))
	}
	r.writePairs(table)
	if len(r.Findings) == 0 {
		fmt.Fprint(table, "\nFound nothing amiss.\n")
	}
	for _, f := range r.Findings {
		fmt.Fprintf(table, "\n%s, ranks %s: %s\n  %s\n", f.Kind, spans(f.Ranks), f.What, f.Cure)
	}
	return table.Flush()
}

func (r *Report) writePairs(table io.Writer) {
	if len(r.Pairs) == 0 {
		fmt.Fprint(table, "\nOne rank has no pair to test.\n")
		return
	}
	fmt.Fprintf(table, "\nPAIR\tLINK\tLATENCY µs\tMB/s\tMB/s FROM Alloc\tDATA UP TO %d BYTES\n", r.MaxSize)
	for _, p := range r.Pairs {
		data := "right"
		if len(p.WrongSizes) > 0 {
			data = "WRONG"
		}
		fmt.Fprintf(table, "%d and %d\t%s\t%.2f\t%.0f\t%.0f\t%s\n", p.Ranks[0], p.Ranks[1], p.Link, p.Latency, p.Bandwidth, p.AllocBandwidth, data)
	}
}

// spans writes sorted numbers as the kernel writes a list of CPUs: "0-3,8".
func spans(numbers []int) string {
	var parts []string
	for len(numbers) > 0 {
		n := 1
		for n < len(numbers) && numbers[n] == numbers[0]+n {
			n++
		}
		part := strconv.Itoa(numbers[0])
		if n > 1 {
			part += "-" + strconv.Itoa(numbers[n-1])
		}
		parts, numbers = append(parts, part), numbers[n:]
	}
	return strings.Join(parts, ",")
}
