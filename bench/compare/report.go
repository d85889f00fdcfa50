package main

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
)

type report struct {
	Machine machine   `json:"machine"`
	Seed    uint64    `json:"seed"`
	Quick   bool      `json:"quick,omitempty"`
	Sets    []score   `json:"sets"`
	Rows    []*result `json:"rows"` // the cells and the single rows
}

func (rep report) print(w io.Writer) {
	for _, t := range rep.tables() {
		fmt.Fprintln(w)
		columns := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
		for _, line := range t {
			fmt.Fprintln(columns, strings.Join(line, "\t"))
		}
		columns.Flush()
	}
	fmt.Fprintf(w, "\n%s\n", strings.Join(rep.notes(), "\n"))
}

func (rep report) markdown() []byte {
	var b bytes.Buffer
	for _, t := range rep.tables() {
		for i, line := range t {
			fmt.Fprintf(&b, "| %s |\n", strings.Join(line, " | "))
			if i == 0 {
				fmt.Fprintf(&b, "%s|\n", strings.Repeat("|---", len(line)))
			}
		}
		b.WriteByte('\n')
	}
	// Notes quote other programs, so they go where Markdown interprets nothing.
	fmt.Fprintf(&b, "    %s\n", strings.Join(rep.notes(), "\n    "))
	return b.Bytes()
}

func (rep report) save(dir string) error {
	data, err := json.MarshalIndent(rep, "", "  ")
	if err != nil {
		return err
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, "results.json"), append(data, '\n'), 0o666),
		os.WriteFile(filepath.Join(dir, "results.md"), rep.markdown(), 0o666))
}

func (rep report) notes() []string {
	notes := []string{"A ratio is the median over rounds of weft's time divided by the best peer's: below 1, weft is faster."}
	if len(rep.Sets) > 0 {
		notes = append(notes, tally(rep.Sets), fmt.Sprintf("A set's mean is geometric. A cell is lost if its ratio is above 1, and is above %v if its lower quartile is.", rerunAbove),
			fmt.Sprintf("The sizes were drawn from -seed %d.", rep.Seed))
	}
	if rep.Quick {
		notes = append(notes, "This was a quick run: it shows that the workloads run, and its figures mean little.")
	}
	return slices.Concat(notes, rep.Machine.lines(), rep.faults())
}

// faults describes each distinct fault once.
func (rep report) faults() []string {
	var faults []string
	rows := map[string][]string{}
	for _, r := range rep.Rows {
		for _, e := range r.Entries {
			if fault := e.Name + " " + e.Fault; e.Fault != "" {
				if rows[fault] = append(rows[fault], r.Name); len(rows[fault]) == 1 {
					faults = append(faults, fault)
				}
			}
		}
	}
	for i, fault := range faults {
		where := rows[fault][0]
		if more := len(rows[fault]) - 1; more > 0 {
			where += fmt.Sprintf(" and %d more", more)
		}
		faults[i] = fmt.Sprintf("%s (in %s)", fault, where)
	}
	return faults
}
