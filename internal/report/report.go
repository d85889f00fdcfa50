// Package report is "weft report". It reads the files of a profile, finds where the job's time
// went and which ranks were late, and writes that as text, as JSON, as a page and as a trace.
//
// The files are not trusted. Their numbers are checked as they are loaded, nothing is allocated
// by a number that they give, and their names are shown only as text. All figures come from the
// ranks' totals, so they do not depend on which events were kept. Only the trace uses events.
package report

import (
	"cmp"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// Report is the analysis of one job's profile.
type Report struct {
	*folder
	size    int
	longest float64 // the seconds for which the longest-running rank ran
	total   times   // summed over the ranks
	sites   []*site // the costliest first
	lines   []*site // the same, summed over the communicators
	late    []*lateness
}

// times splits the seconds for which ranks ran. Each field is a part of the one before.
type times struct{ elapsed, inCalls, waiting float64 }

func (t times) outside() float64 { return t.elapsed - t.inCalls }
func (t times) moving() float64  { return t.inCalls - t.waiting }

// A rank is one rank's files.
type rank struct {
	format.Rank
	times
	number int
	busy   float64 // the seconds before Close in which it did not wait
	events []format.Event
}

func newRank(tables format.Rank) *rank {
	r := &rank{Rank: tables, number: tables.Rank}
	for i := range r.Calls {
		c := &r.Calls[i]
		c.Waiting = min(c.Waiting, c.Time)
		r.inCalls += c.Time.Seconds()
		r.waiting += c.Waiting.Seconds()
		if !keyOf(c).isClose() {
			r.busy += (c.Time - c.Waiting).Seconds()
		}
	}
	r.elapsed = max(r.Elapsed.Seconds(), r.inCalls)
	r.busy += r.outside()
	return r
}

// A siteKey tells the rows of the table of calls apart.
type siteKey struct {
	call, file string
	line       int
	comm       string
}

func keyOf(c *format.Call) siteKey { return siteKey{c.Name, c.File, c.Line, c.Comm} }

// lineOf is keyOf for sentences, which name no communicator. Close stays apart from its namesakes.
func lineOf(c *format.Call) siteKey {
	key := keyOf(c)
	if !key.isClose() {
		key.comm = "any"
	}
	return key
}

// isClose reports whether this is the job's Close, in which all ranks wait for the last.
func (k siteKey) isClose() bool { return k.call == "Close" && k.comm == "" }

// path returns "file:line", or nothing for the row that sums what did not fit a rank's table.
func (k siteKey) path() string {
	if k.file == "" {
		return ""
	}
	return fmt.Sprintf("%s:%d", k.file, k.line)
}

// shortPath is path with only the file's own folder, and is safe to print.
func (k siteKey) shortPath() string {
	parts := strings.Split(k.path(), "/")
	return abridged(strings.Join(parts[max(0, len(parts)-2):], "/"))
}

func (k siteKey) String() string {
	if k.file == "" {
		return abridged(k.call)
	}
	return abridged(k.call) + " at " + k.shortPath()
}

func (k siteKey) compare(other siteKey) int {
	return cmp.Or(cmp.Compare(k.file, other.file), cmp.Compare(k.line, other.line), cmp.Compare(k.call, other.call), cmp.Compare(k.comm, other.comm))
}

// A site sums one row over the ranks. Its counts are floats, which cannot overflow.
type site struct {
	siteKey
	count, bytes, seconds, waiting float64
}

// Read analyzes the profile in a folder. Files that are missing or cut off are no error, as long
// as one rank's tables are whole; [Report.Notes] lists them.
func Read(files fs.FS) (*Report, error) {
	f, err := load(files)
	if err != nil {
		return nil, err
	}
	r := &Report{folder: f, size: f.ranks[0].Size, sites: sumSites(f.ranks, keyOf), lines: sumSites(f.ranks, lineOf)}
	for _, one := range f.ranks {
		r.longest = max(r.longest, one.elapsed)
		r.total.elapsed += one.elapsed
		r.total.inCalls += one.inCalls
		r.total.waiting += one.waiting
	}
	r.late = r.findLate()
	return r, nil
}

func sumSites(ranks []*rank, keyOf func(*format.Call) siteKey) []*site {
	sites := map[siteKey]*site{}
	for _, r := range ranks {
		for _, c := range r.Calls {
			key := keyOf(&c)
			if sites[key] == nil {
				sites[key] = &site{siteKey: key}
			}
			s := sites[key]
			s.count += float64(c.Count)
			s.bytes += float64(c.Bytes)
			s.seconds += c.Time.Seconds()
			s.waiting += c.Waiting.Seconds()
		}
	}
	return slices.SortedFunc(maps.Values(sites), func(a, b *site) int {
		return cmp.Or(cmp.Compare(b.seconds, a.seconds), a.compare(b.siteKey))
	})
}

// rank returns nil for a rank that left no tables.
func (r *Report) rank(number int) *rank {
	at, found := slices.BinarySearchFunc(r.ranks, number, func(r *rank, number int) int { return r.number - number })
	if !found {
		return nil
	}
	return r.ranks[at]
}

// where returns the ranks with tables of which something holds.
func (r *Report) where(holds func(*rank) bool) (set rankSet) {
	for _, one := range r.ranks {
		if holds(one) {
			set.add(one.number, one.number)
		}
	}
	return set
}

// firstOf returns at most n items.
func firstOf[T any](items []T, n int) []T { return items[:min(n, len(items))] }
