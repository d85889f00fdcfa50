package main

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// A table's first line is its headings.
type table [][]string

// tables returns those that have something to show. The cells are listed only if they
// are of one set.
func (rep report) tables() []table {
	var tables []table
	if len(groupBy(rep.Sets, func(s score) string { return s.Set })) == 1 {
		for _, s := range rep.Sets {
			tables = append(tables, ratioTable(s.cells[0].row.series(), s.cells))
		}
	}
	singles := filter(rep.Rows, func(r *result) bool { return !r.isCell() })
	tables = append(tables, setTable(rep.Sets),
		ratioTable("Row", filter(singles, func(r *result) bool { return !r.row.absolute })),
		costTable(filter(singles, func(r *result) bool { return r.row.absolute })))
	tables = filter(tables, func(t table) bool { return len(t) > 1 })
	for i, t := range tables {
		tables[i] = t.withoutEmptyColumns()
	}
	return tables
}

func (t table) withoutEmptyColumns() table {
	kept := make(table, len(t))
	for column := range t[0] {
		if slices.ContainsFunc(t[1:], func(line []string) bool { return line[column] != "" }) {
			for i, line := range t {
				kept[i] = append(kept[i], line[column])
			}
		}
	}
	return kept
}

func setTable(scores []score) table {
	t := table{{"Set", "Source", "Mean", "Worst cell", "Cells lost", fmt.Sprint("Above ", rerunAbove), "Other weft's mean", "Note"}}
	for _, s := range scores {
		line := []string{s.Set, s.Source, "-", "-", fmt.Sprintf("%d of %d", s.Lost, s.Cells), strconv.Itoa(s.High), "", ""}
		if s.Cells > 0 {
			line[2], line[3] = digits(s.Mean), strings.TrimSuffix(digits(s.Worst)+" at "+s.WorstSize, " at ")
		}
		if s.OtherMean > 0 {
			line[6] = digits(s.OtherMean)
		}
		if s.Incomplete {
			line[7] = "incomplete"
		}
		t = append(t, line)
	}
	return t
}

func ratioTable(heading string, results []*result) table {
	t := table{{heading, "weft", "Best peer", "Ratio", "Quartiles", "Other weft", "Its ratio"}}
	for _, r := range results {
		line := []string{cmp.Or(r.row.sizeName, r.Name), r.weft().text(r.Unit), r.peersText(), r.Ratio.median(), r.Ratio.quartiles(), "", ""}
		if other := r.other(); other != nil {
			line[5], line[6] = other.text(r.Unit), r.OtherRatio.median()
		}
		t = append(t, line)
	}
	return t
}

func costTable(results []*result) table {
	t := table{{"Cost", "weft", "Quartiles", "Best peer", "Other weft"}}
	for _, r := range results {
		line := []string{r.Name, r.weft().text(r.Unit), r.weft().Summary.quartiles(), r.peersText(), ""}
		if other := r.other(); other != nil {
			line[4] = other.text(r.Unit)
		}
		t = append(t, line)
	}
	return t
}

// peersText names the best peer, and every peer that did not finish.
func (r *result) peersText() string {
	var parts []string
	if best := r.best(); best != nil {
		parts = append(parts, best.text(r.Unit)+", "+best.Name)
	}
	for _, e := range r.peers() {
		if e.Fault != "" {
			parts = append(parts, e.Name+" "+e.text(r.Unit))
		}
	}
	return strings.Join(parts, "; ")
}

func (e *entry) text(unit string) string {
	if e.Fault != "" {
		kind, _, _ := strings.Cut(e.Fault, ":")
		return kind
	}
	return withUnit(e.Summary.median(), unit)
}

func withUnit(figure, unit string) string { return strings.TrimSpace(figure + " " + unit) }

func (s *summary) median() string {
	if s == nil {
		return "-"
	}
	return digits(s.Median)
}

func (s *summary) quartiles() string {
	if s == nil {
		return "-"
	}
	return digits(s.Lower) + "-" + digits(s.Upper)
}

// digits writes three significant digits, with no exponent.
func digits(x float64) string {
	if x == 0 {
		return "0"
	}
	return strconv.FormatFloat(x, 'f', max(0, 2-int(math.Floor(math.Log10(x)))), 64)
}
