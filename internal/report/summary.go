package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/weft-hpc/weft/internal/profile/format"
)

// summary returns the report's first sentences.
func (r *Report) summary() []string {
	t := r.total
	lines := []string{fmt.Sprintf("%s ran for %s, and %s of that was communication: %s waiting for a peer and %s moving data.",
		counted(float64(r.size), "rank"), formatSeconds(r.longest),
		formatShare(t.inCalls, t.elapsed), formatShare(t.waiting, t.elapsed), formatShare(t.moving(), t.elapsed))}
	if t.inCalls > 0 {
		lines = append(lines, r.aboutSites())
	}
	if r.size > 1 {
		lines = append(lines, r.aboutStragglers())
	}
	return lines
}

// aboutSites names the costliest line, and the next if it took at least a fifth as long.
func (r *Report) aboutSites() string {
	first := r.lines[0]
	text := fmt.Sprintf("%s took %s of the job's time", first, formatShare(first.seconds, r.total.elapsed))
	if len(r.lines) > 1 && r.lines[1].seconds >= first.seconds/5 {
		text += fmt.Sprintf(", and %s took %s", r.lines[1], formatShare(r.lines[1].seconds, r.total.elapsed))
	}
	return text + "."
}

func (r *Report) aboutStragglers() string {
	stragglers := r.stragglers()
	if len(stragglers) == 0 {
		if top := r.late[0]; !top.known && top.cost > r.noise() {
			return fmt.Sprintf("Too little is known of rank %d, for which the others waited most, to tell whether it was late or waiting too.", top.rank)
		}
		return "No rank stands out as late." + r.aboutMutualWaiting()
	}
	var who rankSet
	for _, l := range slices.SortedFunc(slices.Values(stragglers), func(a, b *lateness) int { return a.rank - b.rank }) {
		who.add(l.rank, l.rank)
	}
	latest := slices.MaxFunc(stragglers, func(a, b *lateness) int { return cmp.Compare(a.delay, b.delay) })
	howLate := "which was late by "
	if len(stragglers) > 1 {
		howLate = "which were late by up to "
	}
	return fmt.Sprintf("The others waited for %s, %s%s. They waited in %s.", who, howLate, formatSeconds(latest.delay), r.lineWaitingOut(latest))
}

// minMutualWaiting is the least share of the job's time that needs a cause when no rank is late.
const minMutualWaiting = 0.1

// aboutMutualWaiting explains waiting that cancels out in the totals of the whole run.
func (r *Report) aboutMutualWaiting() string {
	if fraction(r.total.waiting, r.total.elapsed) < minMutualWaiting {
		return ""
	}
	line := slices.MaxFunc(r.lines, func(a, b *site) int { return cmp.Compare(a.waiting, b.waiting) })
	return fmt.Sprintf(" The ranks waited most in %s, because they were slow in turn or messages were on their way.", line)
}

// lineWaitingOut returns the line at which the others waited longer than a straggler did, by the
// most. Close tells little, so it comes after any other that accounts for half of the delay.
func (r *Report) lineWaitingOut(straggler *lateness) *site {
	own, longer := r.rank(straggler.rank).waitingByLine(), map[siteKey]float64{}
	for _, one := range r.ranks {
		for key, waiting := range one.waitingByLine() {
			longer[key] += max(0, waiting-own[key])
		}
	}
	weight := func(s *site) float64 {
		if s.isClose() {
			return min(longer[s.siteKey], straggler.delay/2)
		}
		return longer[s.siteKey]
	}
	return slices.MaxFunc(r.lines, func(a, b *site) int { return cmp.Compare(weight(a), weight(b)) })
}

func (r *rank) waitingByLine() map[siteKey]float64 {
	seconds := map[siteKey]float64{}
	for _, c := range r.Calls {
		seconds[lineOf(&c)] += c.Waiting.Seconds()
	}
	return seconds
}

// Notes returns sentences that say what the report lacks, and why. They are safe to print.
func (r *Report) Notes() (notes []string) {
	add := func(set rankSet, text string, args ...any) {
		if len(set) > 0 {
			notes = append(notes, fmt.Sprintf(text, append([]any{set}, args...)...))
		}
	}
	add(r.missing(), "The figures leave out %s, whose tables are missing or cut off.")
	add(r.where(func(one *rank) bool { return one.State == format.Failed }), "The job failed on %s.")
	add(r.where(func(one *rank) bool { return one.State != format.Failed && one.State != format.Closed }),
		"The profile of %s is unfinished, as after a kill, and lacks the last moments.")
	notes = append(notes, r.ranksNotes()...)

	var dropped float64
	for _, one := range r.ranks {
		dropped += float64(one.DroppedEvents)
	}
	add(r.where(func(one *rank) bool { return one.DroppedEvents > 0 }),
		"The trace lacks the later calls of %s, which dropped %s. The figures count them.", counted(dropped, "event"))
	add(r.limited, "To stay small enough for a browser, the trace has only the first calls of %s.")
	add(r.partial, "The events of %s are missing or cut off, so the trace lacks some of the calls.")
	if len(r.nested) > 0 {
		notes = append(notes, fmt.Sprintf("The figures leave out %s that this one started. Each has a profile in a folder such as %s.",
			counted(float64(len(r.nested)), "job"), abridged(r.nested[0])))
	}
	return notes
}

func (r *Report) missing() (set rankSet) {
	next := 0
	for _, one := range r.ranks {
		set.add(next, one.number-1)
		next = one.number + 1
	}
	set.add(next, r.size-1)
	return set
}

// ranksNotes returns the first few of the ranks' own notes and calls in progress. Those that
// several ranks share come once.
func (r *Report) ranksNotes() (notes []string) {
	const maxNotes, maxLength = 5, 300
	var texts []string
	sets := map[string]*rankSet{}
	for _, one := range r.ranks {
		own := slices.Clone(one.Notes)
		for _, b := range one.Blocked {
			own = append(own, fmt.Sprintf("%s had not returned.", keyOf(&one.Calls[b.Call])))
		}
		for _, text := range own {
			if sets[text] == nil {
				texts, sets[text] = append(texts, text), new(rankSet)
			}
			sets[text].add(one.number, one.number)
		}
	}
	for _, text := range firstOf(texts, maxNotes) {
		notes = append(notes, fmt.Sprintf("On %s: %s", sets[text], abridgedTo(text, maxLength)))
	}
	if more := len(texts) - maxNotes; more > 0 {
		notes = append(notes, fmt.Sprintf("The files rank-N.json have %s.", counted(float64(more), "more such note")))
	}
	return notes
}

// command returns the first rank's command line, as text to show.
func (r *Report) command() string {
	const maxLength = 200
	return abridgedTo(strings.Join(r.ranks[0].Command, " "), maxLength)
}
