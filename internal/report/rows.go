package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// A siteRow is a line of the table of call sites, in the text and on the page.
type siteRow struct {
	Call, Site, Path, Comm             string
	Share, Time, Waiting, Calls, Bytes string
	MovingBar, WaitingBar              percent // of the costliest site's time
}

// siteRows returns at most limit rows, and a sentence about the rest if there are more.
func (r *Report) siteRows(limit int) (rows []siteRow, more string) {
	for _, s := range firstOf(r.sites, limit) {
		rows = append(rows, siteRow{
			Call: abridged(s.call), Site: s.shortPath(), Path: printable(s.path()), Comm: abridged(s.comm),
			Share: formatShare(s.seconds, r.total.elapsed), Time: formatSeconds(s.seconds), Waiting: formatSeconds(s.waiting),
			Calls: formatCount(s.count), Bytes: formatBytes(s.bytes),
			MovingBar: percentOf(s.seconds-s.waiting, r.sites[0].seconds), WaitingBar: percentOf(s.waiting, r.sites[0].seconds),
		})
	}
	if rest := r.sites[len(rows):]; len(rest) > 0 {
		var seconds float64
		for _, s := range rest {
			seconds += s.seconds
		}
		more = fmt.Sprintf("%s took %s; --json lists all.", counted(float64(len(rest)), "more call site"), formatShare(seconds, r.total.elapsed))
	}
	return rows, more
}

// A stragglerRow is a line of the table of late ranks, in the text and on the page.
type stragglerRow struct {
	Rank                           int
	Host, Delay, Cost, Share, Site string
}

// stragglerRows returns at most limit rows, and a sentence about the rest if there are more.
func (r *Report) stragglerRows(limit int) (rows []stragglerRow, more string) {
	stragglers := r.stragglers()
	for _, l := range firstOf(stragglers, limit) {
		rows = append(rows, stragglerRow{
			Rank: l.rank, Host: abridged(r.rank(l.rank).Host), Delay: formatSeconds(l.delay),
			Cost: formatSeconds(l.cost), Share: formatShare(l.cost, r.total.waiting), Site: r.siteWaitingFor(l.rank),
		})
	}
	if rest := len(stragglers) - len(rows); rest > 0 {
		more = fmt.Sprintf("The table leaves out %s; --json lists all.", counted(float64(rest), "more late rank"))
	}
	return rows, more
}

// siteWaitingFor returns where ranks waited longest for a peer directly, if any names it.
func (r *Report) siteWaitingFor(peer int) string {
	seconds := map[siteKey]float64{}
	for _, one := range r.ranks {
		for _, c := range one.Calls {
			for _, w := range c.WaitedFor {
				if w.Peer == peer {
					seconds[lineOf(&c)] += w.Time.Seconds()
				}
			}
		}
	}
	if len(seconds) == 0 {
		return ""
	}
	return slices.MaxFunc(slices.Collect(maps.Keys(seconds)), func(a, b siteKey) int {
		return cmp.Or(cmp.Compare(seconds[a], seconds[b]), b.compare(a))
	}).String()
}
