package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"text/tabwriter"
)

// The text has at most this many rows in each table, so that it fits a screen at any size of job.
const (
	textSites      = 10
	textStragglers = 5
	textRanks      = 8
)

// WriteText writes the report for a terminal.
func (r *Report) WriteText(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	writeLines(table, r.summary()...)
	if notes := r.Notes(); len(notes) > 0 {
		fmt.Fprintln(table)
		writeLines(table, notes...)
	}
	r.writeSites(table)
	r.writeStragglers(table)
	r.writeRanks(table)
	return table.Flush()
}

// writeLines leaves out empty lines.
func writeLines(w io.Writer, lines ...string) {
	for _, line := range lines {
		if line != "" {
			fmt.Fprintln(w, line)
		}
	}
}

func (r *Report) writeSites(table io.Writer) {
	rows, more := r.siteRows(textSites)
	if len(rows) > 0 {
		fmt.Fprint(table, "\nCALL\tSITE\tCOMM\tSHARE\tTIME\tWAITING\tCALLS\tBYTES\n")
	}
	for _, s := range rows {
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s\n", s.Call, s.Site, s.Comm, s.Share, s.Time, s.Waiting, s.Calls, s.Bytes)
	}
	writeLines(table, more)
}

func (r *Report) writeStragglers(table io.Writer) {
	rows, more := r.stragglerRows(textStragglers)
	if len(rows) > 0 {
		fmt.Fprint(table, "\nLATE RANK\tHOST\tLATE BY\tOTHERS WAITED\tITS PEERS WAITED IN\n")
	}
	for _, l := range rows {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\n", l.Rank, l.Host, l.Delay, l.Cost, cmp.Or(l.Site, "-"))
	}
	writeLines(table, more)
}

// writeRanks writes all ranks of a small job, and otherwise the busiest and the least busy.
func (r *Report) writeRanks(table io.Writer) {
	ranks, more := r.ranks, ""
	if len(ranks) > textRanks {
		ranks = slices.SortedStableFunc(slices.Values(ranks), func(a, b *rank) int { return cmp.Compare(b.busy, a.busy) })
		ranks = slices.Delete(ranks, textRanks/2, len(ranks)-textRanks/2)
		more = fmt.Sprintf("These are the %d busiest ranks, and the %[1]d least busy.", textRanks/2)
	}
	fmt.Fprint(table, "\nRANK\tHOST\tTIME\tOUTSIDE WEFT\tMOVING DATA\tWAITING\n")
	for _, one := range ranks {
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\t%s\t%s\n", one.number, abridged(one.Host),
			formatSeconds(one.elapsed), formatSeconds(one.outside()), formatSeconds(one.moving()), formatSeconds(one.waiting))
	}
	writeLines(table, more)
}
